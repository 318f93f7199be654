"""MariaDB or MySQL, through PyMySQL and their client. MIGRATE_TEST_MYSQL_PREFIX names a MySQL to use."""
import contextlib
import os
import pathlib

import pymysql

from . import database, server, values
from .database import Column, ForeignKey, Index, grouped
from .server import HOST, PASSWORD, USER

PREFIX = os.environ.get("MIGRATE_TEST_MYSQL_PREFIX")
IS_MARIADB = not PREFIX
SHAPES = ("geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon",
          "geometrycollection", "geomcollection")


class Server(server.ProcessServer):
    # The zone is not UTC, so that a value which depends on the session's zone shows.
    tuning = {"innodb_flush_log_at_trx_commit": 2, "innodb_flush_method": "nosync", "innodb_doublewrite": 0,
              "default_time_zone": "+05:30", "performance_schema": 0,
              **({"debug_no_sync": 1} if IS_MARIADB else {"sync_binlog": 0})}

    @property
    def socket(self):
        return self.directory / "socket"

    def initialise(self):
        common = ["--no-defaults", f"--datadir={self.data}", f"--tmpdir={self.directory}",
                  "--innodb-flush-method=nosync"]
        if IS_MARIADB:
            self.run_as_owner(["mariadb-install-db", *common, "--debug-no-sync", "--skip-test-db"])
        else:
            self.run_as_owner([f"{PREFIX}/bin/mysqld", *common, "--initialize-insecure"])
        self.write_file("account.sql", f"CREATE USER IF NOT EXISTS {USER} IDENTIFIED BY '{PASSWORD}';\n"
                                       f"GRANT ALL ON *.* TO {USER} WITH GRANT OPTION;\n"
                                       "DROP USER IF EXISTS root@localhost;\n")

    def command(self):
        settings = {"datadir": self.data, "tmpdir": self.directory, "socket": self.socket, "port": self.port,
                    "bind_address": HOST, "init_file": self.directory / "account.sql",
                    "character_set_server": "utf8mb4",
                    **({} if IS_MARIADB else {"mysqlx": 0, "collation_server": "utf8mb4_0900_ai_ci"}), **self.settings}
        return ["/usr/sbin/mariadbd" if IS_MARIADB else f"{PREFIX}/bin/mysqld", "--no-defaults",
                *(f"--{name}={value}" for name, value in settings.items())]

    def answers(self):
        with contextlib.closing(self.database("mysql")) as probe:
            return probe.accepts("SELECT 1")

    def database(self, name):
        return Database(self, name)

    def administer(self, *statements):
        with contextlib.closing(self.database("mysql")) as administrator:
            administrator.execute(*statements)

    @contextlib.contextmanager
    def changed(self, **settings):
        """Changes global settings for the length of a `with` block."""
        with contextlib.closing(self.database("mysql")) as administrator:
            before = {name: administrator.value(f"SELECT @@global.{name}") for name in settings}
            try:
                for name, value in settings.items():
                    administrator.rows(f"SET GLOBAL {name} = %s", (value,))
                yield
            finally:
                for name, value in before.items():
                    administrator.rows(f"SET GLOBAL {name} = %s", (value,))


class Database(database.Database):
    engine = "mysql"
    dialect = "mariadb" if IS_MARIADB else "mysql"
    Error = pymysql.Error
    types = {"serial": "int AUTO_INCREMENT PRIMARY KEY", "text": "longtext", "blob": "longblob",
             "double": "double", "boolean": "boolean", "datetime": "datetime(6)"}

    def create(self):
        self.server.administer(f"CREATE DATABASE {self.quote(self.name)}")

    def drop(self):
        self.disconnect()
        self.server.administer("SET foreign_key_checks = 0, lock_wait_timeout = 60",
                               f"DROP DATABASE IF EXISTS {self.quote(self.name)}")

    def connect(self):
        # Over the socket, MySQL's default login needs neither TLS nor a key exchange.
        return pymysql.connect(unix_socket=str(self.server.socket), user=USER, password=PASSWORD,
                               database=self.name, charset="utf8mb4", autocommit=True,
                               max_allowed_packet=1 << 30, sql_mode="ANSI_QUOTES,STRICT_ALL_TABLES",
                               init_command="SET time_zone = '+00:00'")

    def run_script(self, script, charset="utf8mb4"):
        client = "mariadb" if IS_MARIADB else pathlib.Path(PREFIX, "bin", "mysql")
        return server.run_checked(
            [client, "--no-defaults", "--batch", "--skip-column-names", f"--default-character-set={charset}",
             f"--socket={self.server.socket}", f"--user={USER}", self.name],
            input=script, encoding=charset.removesuffix("mb4"), env=server.client_environment(MYSQL_PWD=PASSWORD))

    def create_reader(self, tables):
        self.execute(f"CREATE USER {self.reader} IDENTIFIED BY '{PASSWORD}'",
                     *(f"GRANT SELECT ON {table} TO {self.reader}" for table in tables or ["*"]))

    def tables(self):
        relations = self.rows("SHOW FULL TABLES")
        return sorted(name for name, kind in relations if kind not in ("VIEW", "SEQUENCE"))

    def views(self):
        return sorted(name for name, kind in self.rows("SHOW FULL TABLES") if kind == "VIEW")

    def columns(self, table):
        return [Column(name, kind if isinstance(kind, str) else kind.decode(), null == "YES")
                for name, kind, null, *_ in self.rows(f"SHOW COLUMNS FROM {self.quote(table)}")]

    def named_indexes(self, table):
        rows = [(row[2], row[4], not int(row[1])) for row in self.rows(f"SHOW KEYS FROM {self.quote(table)}")
                if row[10] not in ("FULLTEXT", "SPATIAL")]
        return {parts[0][0]: Index(tuple(part[1] for part in parts), parts[0][2]) for parts in grouped(rows)}

    def primary_key(self, table):
        return list(self.named_indexes(table).get("PRIMARY", Index((), True)).columns)

    def indexes(self, table):
        return [index for name, index in self.named_indexes(table).items() if name != "PRIMARY"]

    def foreign_keys(self, table):
        rules = {name: rest for name, *rest in self.rows(
            """SELECT constraint_name, update_rule, delete_rule
               FROM information_schema.referential_constraints
               WHERE constraint_schema = %s AND table_name = %s""", (self.name, table))}
        rows = self.rows(
            """SELECT constraint_name, column_name, referenced_table_name, referenced_column_name
               FROM information_schema.key_column_usage
               WHERE table_schema = %s AND table_name = %s AND referenced_table_name IS NOT NULL
               ORDER BY constraint_name, ordinal_position""", (self.name, table))
        return [ForeignKey(tuple(part[1] for part in parts), parts[0][2], tuple(part[3] for part in parts),
                           *rules[parts[0][0]]) for parts in grouped(rows)]

    def exact_reader(self, column):
        name, kind = self.quote(column.name), column.type.replace("(", " ").split()[0]
        if kind == "float":
            # The server prints only six digits of a FLOAT.
            return f"CAST({name} AS DOUBLE)", None
        if kind == "bit":
            return f"LPAD(BIN({name}), {column.type[4:-1]}, '0')", None
        if kind == "json":
            return name, values.Json.parse
        if kind in SHAPES:
            return name, lambda stored: values.Geometry(int.from_bytes(stored[:4], "little"), stored[4:])
        return name, None
