"""follow: what it refuses or stops at, and how it goes on."""
import json
import signal

import pytest

from support.database import series
from support.following import whole_rows
from support.proxy import Proxy
from test_follow import assert_followed, catch_up
from test_follow_logs import MYSQL, POSTGRESQL, acceptance, start

pytestmark = [pytest.mark.logged, pytest.mark.routes(source="mysql postgresql", target="sqlite")]


@POSTGRESQL
def test_a_hook_may_not_change_a_key_that_is_all_the_log_has(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)")
    migrate.write("hooks.lua", "return { row = function(row) row.id = -row.id end }")
    catch_up(migrate, source, target, "--script", "hooks.lua", status=1).says("changes id", "REPLICA IDENTITY FULL")
    whole_rows(source, "t")
    catch_up(migrate, source, target, "--script", "hooks.lua", "--restart")
    source.execute("DELETE FROM t WHERE id = 1", "UPDATE t SET id = 3")
    catch_up(migrate, source, target, "--script", "hooks.lua")
    assert target.rows("SELECT id FROM t") == [(-3,)]


@POSTGRESQL
def test_a_hook_may_not_read_what_the_log_leaves_out(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, n int, body text)",
                   "ALTER TABLE t ALTER body SET STORAGE EXTERNAL", "INSERT INTO t VALUES (1, 0, REPEAT('x', 9000))")
    migrate.write("hooks.lua", "return { row = function(row) row.n = #(row.body or '') end }")
    catch_up(migrate, source, target, "--script", "hooks.lua")
    source.execute("UPDATE t SET n = 1")
    catch_up(migrate, source, target, "--script", "hooks.lua", status=1).says("reads body", "REPLICA IDENTITY FULL")
    assert target.values("SELECT n FROM t") == [9000]


@pytest.mark.routes(source="mysql postgresql")
def test_records_pass_the_hook(migrate, source):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, v varchar(9))", "INSERT INTO t VALUES (1, 'secret')")
    migrate.write("hooks.lua", "return { row = function(row) return { id = row.id, v = row.v:upper() } end }")
    catch_up(migrate, source, "jsonl:out", "--where", "id > 0", status=2).says("--where", "into a database")
    catch_up(migrate, source, "jsonl:out", "--script", "hooks.lua")
    source.execute("INSERT INTO t VALUES (2, 'secret')", "DELETE FROM t WHERE id = 1", "TRUNCATE t")
    catch_up(migrate, source, "jsonl:out", "--script", "hooks.lua")
    text = "".join(part.read_text() for part in sorted((migrate.cwd / "out/t_changes").glob("*.jsonl")))
    assert [(record["_operation"], record["id"]) for record in map(json.loads, text.splitlines())] == [
        ("insert", 2), ("delete", 1), ("truncate", None)]
    assert "SECRET" in text and "secret" not in text


@pytest.mark.routes(source="mysql", target="postgresql")
def test_coerced_changes_are_counted(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, a varchar(9))")
    catch_up(migrate, source, target, "--coerce", "nul")
    source.execute("INSERT INTO t VALUES (1, 'a\\0b')")
    catch_up(migrate, source, target, "--coerce", "nul").says("t.a: 1 changed values")


@pytest.mark.routes(source="mysql", target="postgresql")
def test_a_value_unlike_the_snapshot_s_waits_for_the_target_s_column(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, a date NOT NULL)")
    catch_up(migrate, source, target)
    source.execute("SET sql_mode = ''", "INSERT INTO t VALUES (2, '0000-00-00')")
    catch_up(migrate, source, target, status=1).says("row id=2", "widen the target's column")
    target.execute("ALTER TABLE t ALTER a DROP NOT NULL")
    catch_up(migrate, source, target)
    assert target.rows("SELECT * FROM t") == [(2, None)]


def test_a_row_without_a_key_that_the_target_lacks_stops_the_run(migrate, source, target):
    source.execute("CREATE TABLE t (n int)", "INSERT INTO t VALUES (1), (2)")
    whole_rows(source, "t")
    catch_up(migrate, source, target)
    target.execute("DELETE FROM t WHERE n = 1")
    source.execute("DELETE FROM t")
    catch_up(migrate, source, target, status=1).says("lacks 1 of the rows", "--restart")


@pytest.mark.routes(source="mysql postgresql", target="postgresql")
def test_a_kill_after_the_snapshot_s_rows_keeps_them(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, n int)", f"INSERT INTO t SELECT n, n FROM {series(50)}",
                   "CREATE INDEX late ON t (n)")
    with Proxy(target.server) as proxy:
        proxy.watch(lambda number, data, link: b"CREATE INDEX" in data and run.process.kill())
        run = migrate.start("follow", source, target.url_with(port=proxy.port, sslmode="disable"))
        run.wait(status=-signal.SIGKILL)
    source.execute("UPDATE t SET n = 0 WHERE id = 1")
    assert assert_followed(migrate, source, target).tables["t"]["updates"] == 1
    assert target.rows("SELECT 1 FROM pg_indexes WHERE indexname LIKE '%late'")


def test_a_source_without_a_log_is_refused(migrate, new_database):
    source = new_database("sqlite")
    source.execute("CREATE TABLE t (n int)")
    catch_up(migrate, source, "sqlite:t.db", status=2).says("no change log", "sync")


@MYSQL
def test_columns_that_the_log_cannot_give_are_listed(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, a text CHARACTER SET ujis)")
    versioned = source.accepts("CREATE TABLE v (n int) WITH SYSTEM VERSIONING")
    catch_up(migrate, source, target, status=2).says("t.a", "ujis", *["v is system-versioned"] * versioned)


ODD = ["CREATE TABLE t (id int PRIMARY KEY, e enum('z', 'a'), s set('x', 'y'), y year, z int(4) zerofill, w datetime, "
       "d time(2))",
       "INSERT INTO t VALUES (1, 'a', 'y', 2001, 7, '2020-01-01', '10:00:00.5'), (2, 'z', 'x', 1999, 1234, NULL, NULL)"]


@MYSQL
def test_a_condition_that_logged_values_would_meet_otherwise_is_refused(migrate, source, target):
    source.execute(ODD[0])
    for condition in "e = 2", "1 < t.e", "(`E` NOT IN (1))", "id AND s & 2", "y = 1", "z LIKE '0%'", "LENGTH(z) = 4":
        catch_up(migrate, source, target, "--where", condition, status=2).says(condition, "logged values")


@MYSQL
def test_other_conditions_select_the_same_rows_from_the_log(migrate, source, target):
    source.execute(ODD[0])
    condition = ("e = 'a' AND FIND_IN_SET('y', s) AND y = 2001 AND z < 9 AND LPAD(z + 0, 4, '0') = '0007' "
                 "AND w LIKE '%:00' AND CONCAT(d) = '10:00:00.50'")
    catch_up(migrate, source, target, "--where", condition)
    source.execute(ODD[1])
    catch_up(migrate, source, target, "--where", condition)
    assert target.values("SELECT id FROM t") == source.values(f"SELECT id FROM t WHERE {condition}") == [1]


@MYSQL
def test_a_database_that_was_made_again_stops_the_run(migrate, source, target):
    start(migrate, source, target)
    source.execute(f"DROP DATABASE {source.name}", f"CREATE DATABASE {source.name}", f"USE {source.name}",
                   "CREATE TABLE t (id int PRIMARY KEY, a varchar(9))")
    catch_up(migrate, source, target, status=1).says("t has changed", "DROP DATABASE")


@MYSQL
def test_ddl_is_read_in_its_session_s_way_of_quoting(migrate, source, target):
    start(migrate, source, target)
    source.execute("SET sql_mode = 'NO_BACKSLASH_ESCAPES'", "ALTER TABLE t DROP a, COMMENT 'c:\\'")
    catch_up(migrate, source, target, status=1).says("ALTER TABLE t DROP a")


@MYSQL
def test_rows_that_were_prepared_before_the_copy_are_not_missed(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY)")
    with source.session() as session:
        session.execute("XA START 'early'", "INSERT INTO t VALUES (1)", "XA END 'early'", "XA PREPARE 'early'")
        try:
            catch_up(migrate, source, target)
        finally:
            session.execute("XA COMMIT 'early'")
    catch_up(migrate, source, target, status=1).says("prepared before the copy", "--restart")


def test_the_lag_is_shown(migrate, source, target):
    start(migrate, source, target)
    run = migrate.start("follow", source, target)
    run.wait_until(lambda: "of log held back" in run.so_far().stderr)
    run.kill().says("following: caught up")


@POSTGRESQL
def test_a_table_that_left_the_publication_cannot_be_accepted(migrate, source, target):
    start(migrate, source, target)
    source.execute(f"ALTER PUBLICATION {source.value('SELECT pubname FROM pg_publication')} DROP TABLE t")
    stopped = catch_up(migrate, source, target, status=1)
    catch_up(migrate, source, target, *acceptance(stopped), status=1).says("changes are lost", "--restart")


@pytest.mark.routes(source="postgresql", target="postgresql")
def test_a_trigger_that_fires_on_replicas_waits_too(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, n int)",
                   "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.n = new.n + 1; RETURN new; END'",
                   "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()",
                   "ALTER TABLE t ENABLE ALWAYS TRIGGER g")
    catch_up(migrate, source, target)
    source.execute("INSERT INTO t VALUES (1, 1)")
    assert_followed(migrate, source, target)
    assert target.value("SELECT tgenabled FROM pg_trigger WHERE tgname = 'g'") == "A"


@pytest.mark.routes(source="mysql")
@pytest.mark.parametrize("chosen, used", [("off", "lz4"), ("pglz", "pglz")])
def test_the_target_s_wal_is_compressed_unless_its_owner_chose_how(migrate, source, new_database, chosen, used):
    target = new_database("postgresql")
    source.execute("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
    target.execute(f"ALTER DATABASE {target.name} SET wal_compression = {chosen}",
                   "CREATE TABLE t (id int PRIMARY KEY, wal text DEFAULT current_setting('wal_compression'))")
    catch_up(migrate, source, target, "--data-only")
    assert target.values("SELECT wal FROM t") == [used]


def test_too_few_slots_and_senders_are_listed(migrate, private_server):
    source = private_server("postgresql", wal_level="logical", max_replication_slots=1,
                            max_wal_senders=0).create_database()
    source.execute("CREATE TABLE t (id int PRIMARY KEY)")
    catch_up(migrate, source, "sqlite:t.db", status=2).says("max_wal_senders = 2", "max_replication_slots = 3")
