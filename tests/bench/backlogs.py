"""The write loads whose changes `follow` is timed on. Each fills a database, and later changes it."""
import os

from support.database import series
from support.postgresql import program
from support.server import HOST, PASSWORD, USER, run_checked


class Even:
    """sysbench's table and changes, but spread evenly over the rows, so that few of them net out."""

    engines = ("mysql", "postgresql")
    sums = ["SELECT COUNT(*), SUM(id), SUM(k), SUM(ASCII(c)) FROM t"]

    def __init__(self, arguments):
        self.rows, self.per_transaction = arguments.rows, arguments.per_transaction

    def fill(self, database):
        database.execute(
            "CREATE TABLE t (id int PRIMARY KEY, k int NOT NULL, c varchar(120) NOT NULL, pad varchar(60) NOT NULL)",
            f"INSERT INTO t SELECT n, n * 7 % 100003, REPEAT('x', 119), REPEAT('y', 59) FROM {series(self.rows)}",
            "CREATE INDEX k ON t (k)")

    def change(self, source, changes):
        """Of four changes, one is to an indexed column, one to another, one a delete and one an insert."""
        step, last = self.per_transaction // 4, changes // self.per_transaction
        a, b, c = (f"(i * {prime} % {self.rows // step} * {step} + 1)" for prime in (7919, 104729, 1299709))
        rows = ", ".join(f"({c} + {n}, i, REPEAT('z', 119), REPEAT('y', 59))" for n in range(step))
        body = f"""UPDATE t SET k = k + 1 WHERE id BETWEEN {a} AND {a} + {step - 1};
            UPDATE t SET c = REPEAT(CONCAT(i % 10), 119), pad = CONCAT(i) WHERE id BETWEEN {b} AND {b} + {step - 1};
            DELETE FROM t WHERE id BETWEEN {c} AND {c} + {step - 1}; INSERT INTO t VALUES {rows}; COMMIT; """
        if source.engine == "postgresql":
            source.execute(
                "SET synchronous_commit = off", "SET plan_cache_mode = force_generic_plan",
                f"DO $$ DECLARE i bigint = 0; BEGIN WHILE i < {last} LOOP {body} i = i + 1; END LOOP; END $$")
        else:
            source.execute(f"BEGIN NOT ATOMIC DECLARE i bigint DEFAULT 0; WHILE i < {last} DO START TRANSACTION; "
                           f"{body} SET i = i + 1; END WHILE; END")


def run_load(command):
    """A backlog is the same whether or not its commits waited for the disk."""
    run_checked(command, env={**os.environ, "PGOPTIONS": "-c synchronous_commit=off"}, timeout=1800)


class Sysbench:
    """oltp_write_only with its default choice of rows: four changes in a transaction."""

    engines = ("mysql", "postgresql")
    sums = ["SELECT COUNT(*), SUM(id), SUM(k), SUM(ASCII(c)) FROM sbtest1"]

    def __init__(self, arguments):
        self.rows = arguments.rows

    def run(self, database, *words):
        driver = "pgsql" if database.engine == "postgresql" else "mysql"
        login = {"host": HOST, "port": database.server.port, "user": USER, "password": PASSWORD, "db": database.name}
        run_load(["sysbench", "oltp_write_only", f"--db-driver={driver}", f"--table-size={self.rows}", "--rand-seed=1",
                  *(f"--{driver}-{name}={value}" for name, value in login.items()), *words])

    def fill(self, database):
        self.run(database, "prepare")

    def change(self, source, changes):
        self.run(source, "--time=0", f"--events={changes // 4}", "run")


class Pgbench:
    """The default script: three updates and an insert in a transaction."""

    engines = ("postgresql",)
    sums = [f"SELECT COUNT(*), SUM({column}) FROM pgbench_{table}" for table, column in {
        "accounts": "abalance", "tellers": "tbalance", "branches": "bbalance", "history": "delta"}.items()]

    def __init__(self, arguments):
        self.scale = max(1, arguments.rows // 100_000)

    def fill(self, database):
        run_load([program("pgbench"), database.url, "--initialize", f"--scale={self.scale}"])
        database.execute("ALTER TABLE pgbench_history REPLICA IDENTITY FULL")

    def change(self, source, changes):
        run_load([program("pgbench"), source.url, "--no-vacuum", "--protocol=prepared", "--random-seed=1",
                  f"--transactions={changes // 4}"])


BACKLOGS = {"even": Even, "sysbench": Sysbench, "pgbench": Pgbench}
