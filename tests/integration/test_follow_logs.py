"""follow: what each source's log can hold, and what goes wrong with it."""
import random
import re
import subprocess
import time

import pytest

from support import following
from support.database import series
from support.following import Writer, whole_rows
from support.postgresql import program
from support.server import HOST, PASSWORD, USER, run_checked
from support.values import assert_same_tables
from test_follow import assert_followed, catch_up

pytestmark = [pytest.mark.logged, pytest.mark.routes(source="mysql postgresql", ring=True)]
MYSQL = pytest.mark.routes(source="mysql", target="sqlite")
POSTGRESQL = pytest.mark.routes(source="postgresql", target="sqlite")


def start(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, a varchar(9))", "INSERT INTO t VALUES (1, 'x'), (2, NULL)")
    catch_up(migrate, source, target)


def acceptance(stopped):
    return re.search(r"(--accept-change) ([^\s,]+)", stopped.stderr).groups()


def transfer(dice):
    one, other = dice.randrange(1, 3000), dice.randrange(1, 3000)
    return [f"UPDATE account SET n = n + 1 WHERE id IN ({one}, {other})", f"INSERT INTO history VALUES ({one})",
            f"DELETE FROM account WHERE id = {other}", f"INSERT INTO account VALUES ({other}, {one})"]


def kill_under_load(migrate, source, target, kills):
    source.execute("CREATE TABLE account (id int PRIMARY KEY, n int)", "CREATE TABLE history (n int)",
                   f"INSERT INTO account SELECT n, 0 FROM {series(3000)}")
    whole_rows(source, "history")
    dice = random.Random(kills)
    with Writer(source, transfer) as writer:
        run = migrate.start("follow", source, target, "--page-rows", 200, "--max-rows-per-second", 1500)
        run.wait_until(target.pages_done)
        run.kill()
        for _ in range(kills):
            run = migrate.start("follow", source, target, "--page-rows", 200)
            time.sleep(dice.uniform(0.05, 0.9))
            assert run.running, run.describe()
            run.kill()
        catch_up(migrate, source, target)
    assert writer.commits > 20
    assert_followed(migrate, source, target)


@pytest.mark.threads
def test_kills_under_load_lose_and_repeat_nothing(migrate, source, target):
    kill_under_load(migrate, source, target, 3)


@pytest.mark.long
def test_many_kills_under_load_lose_and_repeat_nothing(migrate, source, target):
    kill_under_load(migrate, source, target, 40)


def follow_with_kills(migrate, source, target, load_command):
    """Gives the tables of a verify that found no difference."""
    dice = random.Random(1)
    with subprocess.Popen(load_command) as load:
        while load.poll() is None:
            run = migrate.start("follow", source, target)
            time.sleep(dice.uniform(0.2, 2.5))
            assert run.running, run.describe()
            run.kill()
    assert load.returncode == 0
    catch_up(migrate, source, target)
    return migrate("verify", source, target, "--json").tables


@pytest.mark.long
@pytest.mark.routes(source="postgresql", target="postgresql mysql")
def test_kills_under_pgbench_leave_no_difference(migrate, source, target):
    pgbench = [program("pgbench"), source.url]
    run_checked([*pgbench, "--initialize"])
    whole_rows(source, "pgbench_history")
    tables = follow_with_kills(migrate, source, target, [*pgbench, "--client=4", "--time=15", "--rate=500"])
    assert tables["pgbench_history"]["rows"] > 100


@pytest.mark.long
@pytest.mark.routes(source="mysql", target="postgresql mysql")
def test_kills_under_sysbench_leave_no_difference(migrate, source, target):
    sysbench = ["sysbench", "oltp_write_only", f"--mysql-host={HOST}", f"--mysql-port={source.server.port}",
                f"--mysql-user={USER}", f"--mysql-password={PASSWORD}", f"--mysql-db={source.name}", "--tables=2"]
    run_checked([*sysbench, "prepare"])
    tables = follow_with_kills(migrate, source, target, [*sysbench, "--threads=4", "--time=15", "--rate=500", "run"])
    assert tables["sbtest1"]["rows"] == 10000


@pytest.mark.routes(source="mysql postgresql", target="sqlite")
def test_a_lost_connection_is_opened_again(migrate, source, target):
    start(migrate, source, target)
    run = migrate.start("follow", source, target)
    source.execute("INSERT INTO t VALUES (3, 'y')")
    run.wait_until(lambda: target.count("t") == 3)
    following.release_slots(source)
    if source.engine == "mysql":
        dumps = "SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%' AND db = DATABASE()"
        assert any([source.accepts(f"KILL {id}") for id in source.values(dumps)])
        source.execute("FLUSH BINARY LOGS")
    source.execute("INSERT INTO t VALUES (4, 'z')")
    run.wait_until(lambda: target.count("t") == 4)
    run.kill().says("trying again")


@pytest.mark.core
@pytest.mark.routes(source="mysql postgresql")
def test_an_added_column_is_followed(migrate, source, target):
    source.execute("CREATE TABLE bag (n int)", "INSERT INTO bag VALUES (1), (2)")
    whole_rows(source, "bag")
    start(migrate, source, target)
    first = "FIRST" if source.engine == "mysql" else ""
    source.execute("UPDATE t SET a = 'y' WHERE id = 1", f"ALTER TABLE t ADD b int NOT NULL DEFAULT 7 {first}",
                   "INSERT INTO t (id, b) VALUES (3, 8)", "BEGIN", "INSERT INTO t (id) VALUES (4)",
                   "ALTER TABLE t ADD COLUMN c <datetime> DEFAULT CURRENT_TIMESTAMP(6), ADD d <text>",
                   "UPDATE t SET d = 'é' WHERE id = 2", "COMMIT", "ALTER TABLE bag ADD e varchar(9) DEFAULT 'it''s'",
                   "DELETE FROM bag WHERE n = 1", "ALTER TABLE t ADD f int DEFAULT 1")
    catch_up(migrate, source, target)
    assert sorted(target.column_names("t")) == sorted(source.column_names("t"))
    assert target.rows("SELECT id, a, b, d, f FROM t ORDER BY id") == source.rows(
        "SELECT id, a, b, d, f FROM t ORDER BY id")
    migrate("verify", source, target)


@pytest.mark.routes(source="mysql", target="postgresql mysql")
def test_an_added_enum_is_followed(migrate, source, target):
    start(migrate, source, target)
    source.execute("ALTER TABLE t ADD e enum('a', 'b') NOT NULL", "INSERT INTO t VALUES (3, 'y', 'b')")
    assert_followed(migrate, source, target)


@MYSQL
@pytest.mark.parametrize("charset, name", [("latin1", "é"), ("sjis", "ソ")])
def test_statements_are_read_in_their_client_s_character_set(migrate, source, target, charset, name):
    source.execute(f"CREATE TABLE `{name}` (id int PRIMARY KEY)", f"INSERT INTO `{name}` VALUES (1)")
    catch_up(migrate, source, target)
    script = f"TRUNCATE `{name}`; ALTER TABLE `{name}` ADD `{name}` int; INSERT INTO `{name}` VALUES (2, 3)"
    source.run_script(script, charset)
    assert_followed(migrate, source, target)


@pytest.mark.routes(source="postgresql", target="postgresql")
def test_an_added_column_is_not_loaded_into_a_type_that_would_cut_it(migrate, source, target):
    start(migrate, source, target)
    target.execute("ALTER TABLE t ADD span interval day")
    source.execute("ALTER TABLE t ADD span interval", "INSERT INTO t VALUES (3, 'y', '1 day 1 hour')")
    catch_up(migrate, source, target, status=1).says("t.span", "round or cut")
    target.execute("ALTER TABLE t ALTER span TYPE interval")
    assert_followed(migrate, source, target)


@pytest.mark.routes(source="mysql postgresql", target="sqlite")
@pytest.mark.parametrize("change, later", [
    ("ALTER TABLE t RENAME COLUMN a TO b", "INSERT INTO t VALUES (4, 'z')"),
    ("ALTER TABLE t DROP COLUMN a", "INSERT INTO t VALUES (4)"),
    ("CREATE UNIQUE INDEX i ON t (a)", "INSERT INTO t VALUES (4, 'z')")])
def test_other_changes_to_a_table_stop_the_run_until_they_are_accepted(migrate, source, target, change, later):
    start(migrate, source, target)
    source.execute("CREATE TABLE aside (n int)", "ALTER TABLE aside RENAME TO beside", "DROP TABLE beside",
                   "INSERT INTO t VALUES (3, 'y')", change, later)
    stopped = catch_up(migrate, source, target, status=1).says("t has changed", "--restart")
    assert 3 in target.values("SELECT id FROM t")
    target.execute(change)
    assert_followed(migrate, source, target, *acceptance(stopped))
    assert_followed(migrate, source, target)


@pytest.mark.routes(source="mysql postgresql", target="sqlite")
def test_a_swapped_table_stops_the_run_and_a_new_one_is_announced(migrate, source, target):
    start(migrate, source, target)
    source.execute("CREATE TABLE fresh (id int PRIMARY KEY, a varchar(9))", "INSERT INTO fresh VALUES (9, 'z')")
    catch_up(migrate, source, target, status=3).says("fresh is newer than the copy")
    source.execute("ALTER TABLE t RENAME TO old", "ALTER TABLE fresh RENAME TO t")
    catch_up(migrate, source, target, status=1).says("t has changed")
    assert_followed(migrate, source, target, "--restart")


@pytest.mark.parametrize("engine", ["mysql", "postgresql"])
def test_all_that_is_missing_is_listed_at_once(migrate, new_database, engine):
    source = new_database(engine)
    source.execute("CREATE TABLE k (n int)")
    refused = catch_up(migrate, source.reader_url(), "sqlite:t.db", status=2)
    if engine == "mysql":
        refused.says("GRANT REPLICATION SLAVE", "GRANT REPLICATION CLIENT")
        if source.dialect == "mariadb":
            refused.says("log_bin", "binlog_format = 'ROW'")
    else:
        refused.says("wal_level = logical", f"ALTER ROLE {source.reader} REPLICATION", "GRANT CREATE", "OWNER TO",
                     "REPLICA IDENTITY FULL")
        source.execute("UPDATE k SET n = 1")


@MYSQL
def test_the_listed_grants_are_enough(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY)")
    account = source.reader_url()
    source.execute(*re.findall("GRANT .*;", catch_up(migrate, account, target, status=2).stderr))
    catch_up(migrate, account, target)
    source.execute("INSERT INTO t VALUES (1)")
    catch_up(migrate, account, target)
    assert target.count("t") == 1


@MYSQL
@pytest.mark.parametrize("later_rows", [0, 2000])
def test_a_log_that_was_reset_is_noticed(migrate, source, target, later_rows):
    reset = "RESET MASTER" if source.dialect == "mariadb" else "RESET BINARY LOGS AND GTIDS"
    source.execute(reset)
    start(migrate, source, target)
    time.sleep(1)  # a file is known by the second in which it began
    following.await_no_replica(source)
    source.execute(reset, f"INSERT INTO t SELECT n + 9, 'y' FROM {series(later_rows + 1)}")
    catch_up(migrate, source, target, status=1).says("changes are lost", "--restart")
    assert target.count("t") == 2
    assert_followed(migrate, source, target, "--restart")


@MYSQL
def test_compressed_events_are_read_and_statements_stop_the_run(migrate, source, target):
    source.execute("CREATE TABLE big (id int PRIMARY KEY, body <text>)")
    start(migrate, source, target)
    setting = "log_bin_compress" if source.dialect == "mariadb" else "binlog_transaction_compression"
    with source.server.changed(**{setting: 1}), source.session() as session:
        session.execute(f"INSERT INTO big SELECT n, REPEAT('x', 900) FROM {series(500)}",
                        "UPDATE big SET body = CONCAT(body, 'y') WHERE id < 9", "DELETE FROM big WHERE id < 3")
    assert_followed(migrate, source, target)
    source.execute("SET binlog_format = STATEMENT", "INSERT INTO t VALUES (3, 'secret')")
    assert "secret" not in catch_up(migrate, source, target, status=1).says("binlog_format", "INSERT INTO t").output


@MYSQL
def test_a_statement_of_another_database_stops_the_run_only_if_it_names_ours(migrate, source, target, new_database):
    start(migrate, source, target)
    other = new_database("mysql", logged=True)
    other.execute("CREATE TABLE t (n double)", "SET binlog_format = STATEMENT", "UPDATE t SET t.n = (t.n + 1.5)")
    catch_up(migrate, source, target)
    other.execute(f"UPDATE ({source.name}.t) SET a = 'y'")
    catch_up(migrate, source, target, status=1).says("binlog_format")


@MYSQL
def test_documents_are_spelled_as_the_server_spells_them(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, v json)")
    catch_up(migrate, source, target)
    documents = ["JSON_ARRAY(1e15, 1e16, 1e-15, 1.5e-16, 123456789012345678e0, 0.1e0, 5e-324, -0e0, 70000, -70000)",
                 "JSON_OBJECT('d', 1.50, 'day', DATE '2024-02-29', 'at', TIMESTAMP '2024-02-29 01:02:03.4')",
                 "JSON_ARRAY(TIME '-100:02:03', 18446744073709551615, CHAR(1, 31, 127 USING utf8mb4), JSON_ARRAY())",
                 "JSON_OBJECT('long', REPEAT('é', 40000), 'n', 70000, 'in', JSON_OBJECT('a', NULL, 'b', TRUE))"]
    source.execute(*(f"INSERT INTO t VALUES ({id}, {document})" for id, document in enumerate(documents)))
    catch_up(migrate, source, target)
    assert target.values("SELECT v FROM t ORDER BY id") == source.values("SELECT v FROM t ORDER BY id")


@MYSQL
def test_work_that_is_undone_after_it_was_logged_is_not_applied(migrate, source, target):
    source.execute("CREATE TABLE plain (n int) ENGINE=MyISAM")
    start(migrate, source, target)
    source.execute("BEGIN", "INSERT INTO t VALUES (3, 'kept')", "SAVEPOINT s", "INSERT INTO t VALUES (4, 'undone')")
    source.accepts("INSERT INTO plain VALUES (1)")  # has the rollback logged; a server with GTIDs refuses it
    source.execute("ROLLBACK TO s", "COMMIT")
    with source.session() as undone, source.session() as kept:
        for id, session in ((5, undone), (6, kept)):
            session.execute(f"XA START 'x{id}'", f"INSERT INTO t VALUES ({id}, 'xa')", f"XA END 'x{id}'",
                            f"XA PREPARE 'x{id}'")
        source.execute("INSERT INTO t VALUES (7, 'between')")
        assert_followed(migrate, source, target)
        undone.execute("XA ROLLBACK 'x5'")
        kept.execute("XA COMMIT 'x6'")
    assert_followed(migrate, source, target)
    assert target.values("SELECT id FROM t ORDER BY id") == [1, 2, 3, 6, 7]


@MYSQL
def test_cascades_from_a_table_that_is_not_followed_are_refused(migrate, source, target):
    if source.rows("SHOW VARIABLES LIKE 'innodb_native_foreign_keys'"):
        pytest.skip("this server logs its cascades")
    source.execute("CREATE TABLE p (id int PRIMARY KEY)",
                   "CREATE TABLE c (p int PRIMARY KEY, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE)")
    catch_up(migrate, source, target, "--table", "c", status=2).says("cascade to c from p")


@pytest.mark.routes(source="mysql postgresql", target="sqlite")
def test_generated_and_hidden_columns_are_no_obstacle(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, a <text>, twice int GENERATED ALWAYS AS (id * 2) STORED, "
                   "digest varchar(64) GENERATED ALWAYS AS (reverse(a)) STORED)")
    source.execute("CREATE UNIQUE INDEX i ON t " + ("(a)" if source.dialect == "mariadb" else "((id + 1))"))
    catch_up(migrate, source, target)
    source.execute("INSERT INTO t (id, a) VALUES (1, 'xy'), (2, NULL)", "UPDATE t SET id = 3 WHERE id = 2")
    assert_followed(migrate, source, target)


@pytest.mark.routes(source="postgresql", target="postgresql sqlite")
def test_partitions_are_followed_as_their_root(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, a text) PARTITION BY RANGE (id)",
                   "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10)",
                   "CREATE TABLE high (a text, id int NOT NULL)",
                   "ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)")
    catch_up(migrate, source, target)
    source.execute("INSERT INTO t VALUES (3, 'gone')", "TRUNCATE t", "INSERT INTO t VALUES (1, 'x'), (2, 'y')",
                   "UPDATE t SET id = 11 WHERE id = 1")
    source.execute("CREATE TABLE rest PARTITION OF t DEFAULT", "INSERT INTO t VALUES (50, 'z')")
    catch_up(migrate, source, target)
    assert target.rows("SELECT * FROM t ORDER BY id") == source.rows("SELECT * FROM t ORDER BY id")
    source.execute("TRUNCATE low")
    catch_up(migrate, source, target, status=1).says("low, a partition of t, was truncated")


@POSTGRESQL
def test_an_idle_source_releases_its_log_and_state_clear_drops_the_slot(migrate, source, target):
    start(migrate, source, target)
    slots = "FROM pg_replication_slots WHERE database = current_database()"
    source.execute("CREATE SCHEMA other", "CREATE TABLE other.k (n int)", "UPDATE other.k SET n = 1")
    passed = source.value("SELECT pg_current_wal_lsn()")
    run = migrate.start("follow", source, target, "--schema", "public")
    run.wait_until(lambda: source.value(f"SELECT confirmed_flush_lsn >= '{passed}' {slots}"))
    run.wait_until(lambda: "caught up" in run.so_far().stderr)
    run.kill()
    migrate("state", "clear", target, status=2).says("--source")
    migrate("state", "clear", target, "--source", source)
    assert source.rows(f"SELECT 1 {slots} UNION SELECT 1 FROM pg_publication") == []
    assert_same_tables(source, target)


@pytest.mark.routes(source="postgresql")
def test_the_source_keeps_its_log_until_a_crash_of_the_target_cannot_lose_the_changes(migrate, source, private_server):
    server = private_server("postgresql", wal_writer_delay="10s")
    target = server.create_database()
    start(migrate, source, target)
    run = migrate.start("follow", source, target)
    source.execute("INSERT INTO t VALUES (3, 'y')")
    run.wait_until(lambda: target.count("t") == 3)
    source.execute("INSERT INTO t VALUES (4, 'z')")
    passed = source.value("SELECT pg_current_wal_lsn()")
    run.wait_until(lambda: source.value(f"SELECT confirmed_flush_lsn >= '{passed}' FROM pg_replication_slots "
                                        "WHERE database = current_database()"))
    run.kill()
    server.restart(crash=True)
    target.disconnect()
    assert_followed(migrate, source, target)


@POSTGRESQL
@pytest.mark.parametrize("harm", ["pg_drop_replication_slot(slot_name)",
                                  "pg_replication_slot_advance(slot_name, pg_current_wal_lsn())"])
def test_a_slot_that_is_gone_or_has_moved_is_noticed(migrate, source, target, harm):
    start(migrate, source, target)
    following.release_slots(source)
    source.execute("INSERT INTO t VALUES (3, 'y')",
                   f"SELECT {harm} FROM pg_replication_slots WHERE database = current_database()")
    catch_up(migrate, source, target, status=1).says("changes are lost", "--restart")


@POSTGRESQL
def test_a_refusal_leaves_nothing_in_the_source(migrate, source, target):
    for database in (source, target):
        database.execute("CREATE TABLE t (id int PRIMARY KEY)")
    catch_up(migrate, source, target, status=2).says("already has")
    assert source.rows("SELECT 1 FROM pg_publication UNION SELECT 1 FROM pg_replication_slots "
                       "WHERE database = current_database() AND NOT temporary") == []


@pytest.mark.routes(source="mysql", target="postgresql")
def test_a_target_account_that_is_no_superuser_has_its_foreign_keys_back(migrate, source, target):
    source.execute("CREATE TABLE p (id int PRIMARY KEY)",
                   "CREATE TABLE c (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES p (id))")
    account = target.reader_url()
    target.execute(f"GRANT CREATE ON SCHEMA public TO {target.reader}")
    catch_up(migrate, source, account)
    source.execute("INSERT INTO p VALUES (1), (2)", "INSERT INTO c VALUES (1, 1)")
    catch_up(migrate, source, account)
    source.execute("UPDATE c SET p = 2", "DELETE FROM p WHERE id = 1")
    catch_up(migrate, source, account)
    assert_same_tables(source, target, ["p", "c"])
    assert not target.accepts("DELETE FROM p")


@pytest.mark.routes(source="mysql", target="postgresql")
def test_a_batch_of_many_rounds_does_not_use_up_the_target_s_locks(migrate, source, private_server):
    target = private_server("postgresql", max_connections=10, max_locks_per_transaction=10).create_database()
    source.execute("CREATE TABLE p (id int PRIMARY KEY, note text)",
                   "CREATE TABLE c (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES p (id) ON UPDATE CASCADE)",
                   f"INSERT INTO p SELECT n, 'x' FROM {series(600)}", "INSERT INTO c SELECT id, id FROM p")
    migrate("follow", source, target, "--until-caught-up")
    source.execute("UPDATE p SET id = -id")
    migrate("follow", source, target, "--until-caught-up")
    assert_same_tables(source, target, source.tables())
