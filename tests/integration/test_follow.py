"""follow: rows, values and their way into each kind of target."""
import json
import re
import signal

import pytest

from support import extremes
from support.following import whole_rows
from support.database import series
from support.proxy import Proxy
from support.values import assert_same_rows, assert_same_tables
from support.waiting import wait_until

pytestmark = [pytest.mark.logged, pytest.mark.routes(source="mysql postgresql", ring=True)]
EVERY_TARGET = pytest.mark.routes(source="mysql postgresql")


def catch_up(migrate, source, target, *options, **expected):
    return migrate("follow", source, target, "--until-caught-up", *options, **expected)


def assert_followed(migrate, source, target, *options):
    result = catch_up(migrate, source, target, "--json", *options)
    assert_same_tables(source, target, source.tables())
    return result


@pytest.mark.core
@EVERY_TARGET
def test_every_kind_of_change_arrives(migrate, source, target):
    source.execute("CREATE TABLE t (id <serial>, code varchar(9) UNIQUE, n int)",
                   "CREATE TABLE emptied (a int, b varchar(9), PRIMARY KEY (b, a))",
                   "CREATE TABLE bag (n int, f <double>, note <text>)",
                   "INSERT INTO t (code, n) VALUES ('a', 1), ('b', 2), ('c', 3), ('d', 4)",
                   "INSERT INTO emptied VALUES (1, 'x'), (2, 'x')",
                   "INSERT INTO bag VALUES (1, NULL, NULL), (1, NULL, NULL), (2, 0.1, 'a'), (2, 0.1, 'A')")
    whole_rows(source, "bag")
    assert assert_followed(migrate, source, target).tables["t"]["rows"] == 4
    one_of_two = "DELETE FROM bag WHERE " + ("n = 1 LIMIT 1" if source.engine == "mysql" else "ctid = '(0,1)'")
    source.execute("INSERT INTO t (code, n) VALUES ('e', 5), ('gone', 6)", "DELETE FROM t WHERE code IN ('d', 'gone')",
                   "UPDATE t SET id = -3 WHERE id = 3", "UPDATE t SET code = 'swap' WHERE id = 1",
                   "UPDATE t SET code = 'a' WHERE id = 2", "UPDATE t SET code = 'b', n = NULL WHERE id = 1",
                   "BEGIN", "INSERT INTO t (code) VALUES ('undone')", "ROLLBACK",
                   "INSERT INTO emptied VALUES (3, 'x')", "TRUNCATE emptied", "INSERT INTO emptied VALUES (1, 'x')",
                   one_of_two, "UPDATE bag SET f = 0.3 WHERE ASCII(note) = 65", "INSERT INTO bag VALUES (2, 0.1, 'a')")
    changed = assert_followed(migrate, source, target).tables["t"]
    assert (changed["inserts"], changed["updates"], changed["deletes"]) == (2, 4, 2)
    assert assert_followed(migrate, source, target).tables["t"]["inserts"] == 0
    migrate("verify", source, target)
    target.execute("INSERT INTO t (code) VALUES ('new')")
    assert target.value("SELECT id FROM t WHERE code = 'new'") > 7


@EVERY_TARGET
def test_an_update_arrives_whatever_the_target_has_under_its_key(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
    catch_up(migrate, source, target)
    source.execute("UPDATE t SET n = 10 WHERE id = 1", "UPDATE t SET n = 0 WHERE id = 2",
                   "UPDATE t SET n = 2 WHERE id = 2")
    assert_followed(migrate, source, target)
    target.execute("DELETE FROM t WHERE id = 3")
    source.execute("UPDATE t SET n = n + 1")
    assert assert_followed(migrate, source, target).tables["t"]["updates"] == 3


@pytest.mark.routes(source="postgresql", target="postgresql")
def test_updates_arrive_in_place_at_the_first_try(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, n int)", f"INSERT INTO t SELECT n, 0 FROM {series(5000)}")
    catch_up(migrate, source, target)
    for delay_seconds, changed in (0, 5000), (0.003, 5):
        source.execute(f"UPDATE t SET n = n + 1 WHERE id <= {changed}")
        requests = []
        with Proxy(target.server, delay_seconds) as proxy:
            proxy.watch(lambda number, data, link: requests.append(data))
            catch_up(migrate, source, target.url_with(port=proxy.port, sslmode="disable"))
        assert set(re.findall(rb'(UPDATE|DELETE)[A-Z ]+"public"\."t"', b"".join(requests))) == {b"UPDATE"}
        assert_same_tables(source, target, ["t"])


@pytest.mark.routes(source="mysql postgresql", target="postgresql sqlite", unlike=True, ring=True)
def test_a_value_is_the_same_by_snapshot_and_by_log(migrate, source, target):
    tables = extremes.create(source)
    catch_up(migrate, source, target)
    source.execute(*(f"INSERT INTO {table} SELECT id + 100, v FROM {table}" for table in tables))
    catch_up(migrate, source, target)
    for table in tables:
        rows = dict(target.table_rows(table))
        assert {id: repr(rows[id + 100]) for id in rows if id < 100} == {
            id: repr(rows[id]) for id in rows if id < 100}, table


@pytest.mark.long
@EVERY_TARGET
def test_rows_without_a_key_are_found_by_values_of_every_type(migrate, source, target):
    tables = extremes.create(source)
    for table in tables:
        key = "PRIMARY KEY" if source.engine == "mysql" else f"CONSTRAINT {table}_pkey"
        source.execute(f"ALTER TABLE {table} DROP {key}", f"INSERT INTO {table} SELECT * FROM {table}")
    whole_rows(source, *tables)
    catch_up(migrate, source, target)
    source.execute(*(f"UPDATE {table} SET id = id + 100" for table in tables))
    assert_followed(migrate, source, target)


@pytest.mark.core
@EVERY_TARGET
def test_a_value_that_the_log_leaves_out_stays(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, n int DEFAULT 7, body <text>)")
    source.insert("t", [(id, 0, "".join(f"{hash((id, i)):x}" for i in range(2000))) for id in range(1, 5)])
    catch_up(migrate, source, target)
    if source.engine == "mysql":
        source.execute("SET binlog_row_image = MINIMAL")
    source.execute("UPDATE t SET n = n + 1", "UPDATE t SET id = 9 WHERE id = 1", "UPDATE t SET id = 1 WHERE id = 2",
                   "UPDATE t SET body = NULL WHERE id = 3", "UPDATE t SET n = 5 WHERE id = 3",
                   "INSERT INTO t (id) VALUES (2)", "DELETE FROM t WHERE id = 4")
    assert_followed(migrate, source, target)


@pytest.mark.core
@EVERY_TARGET
def test_cascades_arrive(migrate, source, target):
    acts = "ON DELETE CASCADE ON UPDATE CASCADE"
    source.execute(
        "CREATE TABLE p (id int PRIMARY KEY)",
        f"CREATE TABLE c (p int, n int, PRIMARY KEY (p, n), FOREIGN KEY (p) REFERENCES p (id) {acts})",
        f"CREATE TABLE g (id int PRIMARY KEY, p int, n int, FOREIGN KEY (p, n) REFERENCES c (p, n) {acts})",
        "CREATE TABLE s (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES p (id) ON DELETE SET NULL "
        "ON UPDATE SET NULL)",
        "INSERT INTO p VALUES (1), (2), (3), (4), (5)", "INSERT INTO c SELECT a.id, b.id FROM p a, p b",
        "INSERT INTO g SELECT p * 10 + n, p, n FROM c", "INSERT INTO s SELECT id, id FROM p")
    catch_up(migrate, source, target, status=(0, 3))
    source.execute("INSERT INTO c VALUES (1, 9)", "UPDATE g SET p = 5 WHERE id = 11", "DELETE FROM p WHERE id = 1",
                   "INSERT INTO g VALUES (12, 5, 5)", "DELETE FROM p WHERE id = 2", "INSERT INTO p VALUES (2)",
                   "INSERT INTO c VALUES (2, 1)")
    # MySQL 9.6 refuses an update that cascades through two generations.
    if source.dialect != "mysql" or not source.value("SELECT VERSION()").startswith("9."):
        source.execute("UPDATE p SET id = 30 WHERE id = 3", "DELETE FROM c WHERE p = 30 AND n = 2",
                       "UPDATE p SET id = 3 WHERE id = 4")
    assert_followed(migrate, source, target)


@pytest.mark.routes(source="mysql postgresql", like=True)
def test_the_targets_triggers_wait_for_the_switch(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, n int)")
    if source.engine == "mysql":
        source.execute("CREATE TRIGGER twice BEFORE INSERT ON t FOR EACH ROW SET NEW.n = NEW.n * 2")
    else:
        source.execute("CREATE FUNCTION twice() RETURNS trigger LANGUAGE plpgsql AS "
                       "'BEGIN NEW.n = NEW.n * 2; RETURN NEW; END'",
                       "CREATE TRIGGER twice BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION twice()")
    assert catch_up(migrate, source, target, "--json", "--strict").not_carried == ""
    source.execute("INSERT INTO t VALUES (1, 1)")
    assert_followed(migrate, source, target)
    target.execute("INSERT INTO t VALUES (2, 5)")
    assert target.values("SELECT n FROM t ORDER BY id") == [2, 10]


def test_selection_names_casts_and_hooks_are_those_of_a_copy(migrate, source, target):
    source.execute('CREATE TABLE "Sale" ("saleId" int PRIMARY KEY, "Who" varchar(9), n int, state varchar(9))',
                   "CREATE TABLE other (n int)",
                   "INSERT INTO \"Sale\" VALUES (1, 'a', 1, 'open'), (2, 'b', 2, 'shut'), (3, 'c', 3, 'open')")
    migrate.write("hooks.lua", "return { row = function(row) row.Who = row.Who:upper(); return row.n ~= 0 end }")
    options = ["--table", "Sale", "--names", "snake", "--columns", "saleId,Who,n", "--where", "state = 'open'",
               "--cast", "Sale.n=text", "--script", "hooks.lua"]
    catch_up(migrate, source, target, *options)
    source.execute("UPDATE \"Sale\" SET state = CASE n WHEN 1 THEN 'shut' ELSE 'open' END",
                   "INSERT INTO \"Sale\" VALUES (4, 'it''s', 4, 'open'), (5, 'e', 5, NULL), (6, 'f', 6, 'open')",
                   'UPDATE "Sale" SET n = 0 WHERE n = 3', "INSERT INTO other VALUES (1)", "DELETE FROM other")
    catch_up(migrate, source, target, *options)
    source.execute('DELETE FROM "Sale" WHERE n = 6')
    catch_up(migrate, source, target, *options)
    assert target.column_names("sale") == ["sale_id", "who", "n"]
    assert_same_rows([(2, "B", "2"), (4, "IT'S", "4")], target.table_rows("sale"))
    catch_up(migrate, source, target, *options[:2], status=2).says("--restart")


@pytest.mark.routes(source="mysql", target="postgresql")
def test_an_unfit_change_stops_the_run_or_is_set_aside(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, v varchar(9))", "INSERT INTO t VALUES (1, 'a')")
    catch_up(migrate, source, target)
    source.execute("INSERT INTO t VALUES (2, 'b\\0'), (3, 'c')")
    catch_up(migrate, source, target, status=1).says("t: row id=2", "--coerce nul")
    assert catch_up(migrate, source, target, "--max-rejects", 1, "--json", status=3).tables["t"]["rejected"] == 1
    assert [line["row"]["id"] for line in migrate.rejects()] == [2]
    source.execute("UPDATE t SET v = 'b' WHERE id = 2")
    catch_up(migrate, source, target, "--max-rejects", 1, status=3)
    assert_same_tables(source, target, ["t"])


@pytest.mark.routes(source="mysql postgresql", target="sqlite")
def test_a_transaction_may_be_larger_than_what_is_kept_in_memory(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, body varchar(1500))")
    catch_up(migrate, source, target)
    source.execute("BEGIN", f"INSERT INTO t SELECT n, REPEAT('x', 1500) FROM {series(16000)}",
                   "UPDATE t SET id = -id, body = 'y' WHERE id % 2 = 0", "COMMIT")
    catch_up(migrate, source, target)
    assert target.rows("SELECT COUNT(*), SUM(id), SUM(LENGTH(body)) FROM t") == [(16000, -8000, 8000 * 1501)]


@pytest.mark.routes(source="mysql postgresql")
def test_files_get_change_records(migrate, source):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, v varchar(9) NOT NULL)", "INSERT INTO t VALUES (1, 'a')")
    for kind in ("jsonl", "avro"):
        catch_up(migrate, source, f"{kind}:{kind}")
    source.execute("INSERT INTO t VALUES (2, 'b')", "UPDATE t SET v = 'c' WHERE id = 2",
                   "UPDATE t SET id = 3 WHERE id = 2", "DELETE FROM t WHERE id = 1", "TRUNCATE t",
                   "ALTER TABLE t ADD w int", "INSERT INTO t VALUES (4, 'd', 5)")
    for kind in ("jsonl", "avro", "jsonl"):
        catch_up(migrate, source, f"{kind}:{kind}")
    migrate("copy", "avro:avro", "jsonl:again", "--table", "t_changes")
    for directory in ("jsonl", "again"):
        parts = (migrate.cwd / directory / "t_changes").glob("*.jsonl")
        records = sorted((json.loads(line) for part in parts for line in part.read_text().splitlines()),
                         key=lambda record: record["_sequence"])
        assert [(record["_operation"], record["id"]) for record in records] == [
            ("insert", 2), ("update", 2), ("before", 2), ("update", 3), ("delete", 1), ("truncate", None),
            ("insert", 4)]
        assert (records[3]["v"], records[-1]["w"]) == ("c", 5)
        assert records[4]["_absent"] == ("v" if source.engine == "postgresql" else None)
        assert records[0]["_position"] < records[1]["_position"]


@pytest.mark.threads
def test_it_runs_until_it_is_stopped_and_state_tells_where(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY)")
    catch_up(migrate, source, target)
    run = migrate.start("follow", source, target)
    for id in range(3):
        source.insert("t", [(id,)])
        run.wait_until(lambda: target.count("t") == id + 1)
    run.kill(signal.SIGTERM, status=0).says("Stopped at", "3 changes")
    (state,) = migrate("state", "show", target, "--json").json["runs"]
    assert (state["command"], state["changes"]) == ("follow", 3)
    migrate("state", "clear", target, "--source", source)
    assert_same_tables(source, target)


@pytest.mark.routes(source="mysql", like=True)
def test_the_target_s_events_run_only_once_it_takes_over(migrate, source, target):
    def states():
        return target.values("SELECT status FROM information_schema.events WHERE event_schema = DATABASE() "
                             "ORDER BY event_name")
    source.execute("CREATE TABLE t (id int PRIMARY KEY)",
                   *(f"CREATE EVENT {name} ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' {state} DO DELETE FROM t"
                     for name, state in (("a", "ENABLE"), ("b", "DISABLE"))))
    for number in (1, 2):
        run = migrate.start("follow", source, target)
        wait_until(lambda: states() == ["DISABLED", "DISABLED"], "idle events")
        source.execute(f"INSERT INTO t VALUES ({number})")
        wait_until(lambda: target.count("t") == number, "the row")
        run.kill()
        assert states() == ["DISABLED", "DISABLED"]
        catch_up(migrate, source, target)
        assert states() == ["ENABLED", "DISABLED"]


@pytest.mark.routes(source="mysql postgresql", target="mysql postgresql")
def test_a_distant_target_takes_many_tables_changes_in_few_round_trips(migrate, source, target):
    tables = [f"t{number}" for number in range(40)]
    for table in tables:
        source.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, code varchar(9) UNIQUE, note <text>)",
                       f"INSERT INTO {table} VALUES (1, 'a', NULL), (2, 'b', NULL), (3, 'c', NULL)")
    catch_up(migrate, source, target)

    def requests_for(*changes):
        source.execute("BEGIN", *changes, "COMMIT")
        with Proxy(target.server, round_trip_seconds=0.003) as proxy:
            catch_up(migrate, source, target.url_with(port=proxy.port))
        assert_same_tables(source, target, source.tables())
        return proxy.requests

    idle = requests_for()
    assert idle + len(tables) > requests_for(*(change.format(table) for table in tables for change in (
        "UPDATE {} SET note = 'it''s' WHERE id = 1", "DELETE FROM {} WHERE id = 3", "INSERT INTO {} (id) VALUES (4)")))
    requests_for("UPDATE t1 SET note = REPEAT('x', 300000)", "UPDATE t2 SET note = 'small'")
    requests_for("UPDATE t5 SET code = NULL WHERE id = 1", "UPDATE t5 SET code = 'a' WHERE id = 2",
                 "UPDATE t5 SET code = 'b' WHERE id = 1", "DELETE FROM t6")
