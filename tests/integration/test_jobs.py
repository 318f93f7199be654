"""Job files, and those in migrations/."""
import pathlib
import signal

import pytest

from support import exports
from support.database import series
from support.syncing import add_events, create_events, ids
from support.values import assert_same_rows, assert_same_tables

MIGRATIONS = pathlib.Path(__file__).parents[2] / "migrations"

on_sqlite = pytest.mark.routes(source="sqlite", target="sqlite")


def ends(source, target="", **more):
    return {name: str(value) for name, value in {"SOURCE": source, "TARGET": target, **more}.items()}


def create_library(database):
    database.run_script((MIGRATIONS / "sample.sql").read_text())


def rows_in(directory):
    return len(exports.records(directory)) if directory.exists() else 0


@on_sqlite
def test_steps_share_keys_and_have_their_own_settings_and_hooks(migrate, source, target):
    create_events(source, rows=3)
    source.execute("CREATE TABLE words (code int PRIMARY KEY, word text, secret text)",
                   "INSERT INTO words VALUES (1, 'one', 'x'), (2, 'two', 'y')")
    job = migrate.write("job.lua", """
        return {
          source = env "SOURCE", target = env "TARGET", ["max-rejects"] = 0,
          { command = "sync", by = "at", cast = { ["t.n"] = "bigint" },
            per_table = { words = { by = "code", columns = { "code", "word" }, where = "code > 1", into = "loud" } },
            row = function(row, name) if name == "words" then row.word = row.word:upper() end end },
          { command = "verify", table = { "t" } },
          { command = "state", action = "show" },
        }""")
    synced, verified, shown = migrate("run", job, "--json", env=ends(source, target)).json["steps"]
    assert [table["rows"] for table in synced["tables"] + verified["tables"]] == [3, 1, 3]
    assert [table["by"] for table in shown["runs"][0]["tables"]] == ["code", "at"]
    source.execute("INSERT INTO words VALUES (3, 'three', 'z')")
    migrate("run", job, env=ends(source, target)).says("no row differs")
    assert target.rows("SELECT * FROM loud ORDER BY 1") == [(2, "TWO"), (3, "THREE")]
    assert target.column("t", "n").type.lower() == "bigint"


@pytest.mark.parametrize("step, words", [
    ('{ if_exist = "skip" }', ["step 2", "if_exist", "did you mean if_exists"]),
    ('{ comand = "sync" }', ["did you mean command"]),
    ('{ command = "snyc" }', ["did you mean sync"]),
    ('{ command = copy }', ["job.lua:1", "needs quotes"]),
    ('{ command = "verify", every = "1s" }', ["verify does not take every"]),
    ('{ command = "sync" }', ["--by is missing"]),
    ('{ per_table = { t = { wher = "1" } } }', ["per_table.t", "did you mean where"]),
    ('{ jobs = 0 }', ["--jobs"]),
    ('{ verify = "yes" }', ["true or false"]),
    ('{ where = { "a", "b" } }', ["where takes text"]),
    ('{ table = { "t", true } }', ["table takes text"]),
    ('{ table = { "t", u = {} } }', ["per_table"]),
    ('{ row = "text" }', ["row must be a function"]),
    ('{ by = "id", cron = "61 * * * *" }', ["minute"]),
    ('{ by = "id", every = "1s" }, { command = "verify" }', ["step 3", "never run"]),
    ('{ target = env "UNSET" }', ["job.lua:1", "UNSET is not set"]),
    ('sorce = "x"', ["did you mean source"]),
    ('repair = true', ["none of its steps takes repair"]),
    ('"copy"', ["step 2", "table"]),
    ('{ table = “t” }', ["job.lua:1", "curly quote"]),
    ('{', ["job.lua:1"])])
@on_sqlite
def test_a_mistake_is_refused_before_any_step_runs(migrate, source, target, step, words):
    create_events(source, rows=1)
    job = migrate.write("job.lua", f'return {{ source = env "SOURCE", target = env "TARGET", {{}}, {step} }}')
    migrate("run", job, env=ends(source, target), status=2).says("job.lua", *words)
    assert target.tables() == []


@on_sqlite
def test_a_step_that_fails_ends_the_job(migrate, source, target):
    create_events(source, rows=1)
    job = migrate.write("job.lua", """\ufeffreturn { source = env "SOURCE", target = env "TARGET",\r
        { into = "a" }, { into = "b", per_table = { tt = { where = "1" } } }, { into = "c" } }""")
    migrate("run", job, env=ends(source, target), status=1).says("no table tt", "did you mean t")
    assert target.tables() == ["a"]


@on_sqlite
def test_steps_repeat_on_their_own_schedules(migrate, source, target):
    create_events(source, rows=1)
    job = migrate.write("job.lua", """return { source = env "SOURCE", target = env "TARGET",
        { by = "id", every = "50ms" }, { into = "once", if_exists = "replace", every = "1d" } }""")
    run = migrate.start("run", job, env=ends(source, target))
    run.wait_until(lambda: "once" in run.so_far().stdout)
    add_events(source, 2)
    run.wait_until(lambda: ids(target) == [1, 2])
    run.kill(signal.SIGTERM, status=0)
    assert target.count("once") == 1


@pytest.mark.routes(source="sqlite", target="postgresql")
def test_whole_database(migrate, source, target):
    create_library(source)
    job = MIGRATIONS / "whole_database.lua"
    migrate("run", job, "--dry-run", env=ends(source, target)).says("CREATE TABLE", "popularity")
    assert target.tables() == []
    migrate("run", job, env=ends(source, target)).says("every value verified")
    assert_same_tables(source, target)


@pytest.mark.routes(source="mysql", target="postgresql")
def test_large_table(migrate, source, target):
    create_events(source, rows=2000)
    job, settings = MIGRATIONS / "large_table.lua", ends(source, target, TABLE="t", PAGE_ROWS=20)
    run = migrate.start("run", job, env={**settings, "RATE": "200"})
    run.wait_until(lambda: target.pages_done() >= 2)
    run.kill()
    assert 0 < target.count("t") < 2000
    migrate("run", job, env=settings)
    assert_same_tables(source, target)


@pytest.mark.routes(source="postgresql")
def test_people_to_avro(migrate, source):
    source.execute("CREATE TABLE people (id <serial>, name text)", "INSERT INTO people (name) VALUES ('a'), ('b')")
    people = migrate.cwd / "lake" / "people"
    run = migrate.start("run", MIGRATIONS / "people_to_avro.lua", env=ends(source, EVERY="50ms"))
    run.wait_until(lambda: rows_in(people) == 2)
    source.execute("INSERT INTO people (name) VALUES ('c')")
    run.wait_until(lambda: rows_in(people) == 3)
    run.kill(signal.SIGTERM, status=0)
    assert [exports.numbers(part, "id") for part in exports.parts(people)] == [[1, 2], [3]]


@pytest.mark.routes(source="sqlite")
def test_join_to_json(migrate, source):
    create_library(source)
    migrate("run", MIGRATIONS / "join_to_json.lua", env=ends(source))
    loans = migrate.cwd / "documents" / "loans"
    assert len(exports.parts(loans)) == 4
    assert sorted((loan["id"], loan["title"]) for loan in exports.records(loans)) == source.rows(
        "SELECT loan.id, title FROM loan JOIN book ON book.id = book_id ORDER BY 1")


@pytest.mark.routes(target="postgresql")
def test_audit_history(migrate, new_database, target):
    shops = [new_database("mysql", f"{target.name}_{number}") for number in (1, 2)]
    for shop, orders in zip(shops, (3, 5)):
        shop.execute("CREATE TABLE orders (id int, paid_at date)",
                     f"INSERT INTO orders SELECT n, NULL FROM {series(orders)}")
    for _ in range(2):
        migrate("run", MIGRATIONS / "audit_history.lua", env=ends(shops[0], target, DATABASES=f"{target.name}_*"))
        shops[0].execute("UPDATE orders SET paid_at = CURRENT_DATE")
    assert_same_rows([(shops[0].name, 3), (shops[0].name, 0), (shops[1].name, 5), (shops[1].name, 5)],
                     target.rows("SELECT source_database, unpaid FROM audit_history"))


@pytest.mark.routes(source="mysql")
def test_stamped_to_hive(migrate, source):
    source.run_script((MIGRATIONS / "stamped_table.sql").read_text())
    add = "INSERT INTO readings (sensor, reading) VALUES ('a', 1)"
    source.execute("SET timestamp = 1700000000", add)
    readings = migrate.cwd / "lake" / "readings"
    run = migrate.start("run", MIGRATIONS / "stamped_to_hive.lua", env=ends(source, LAKE="lake", EVERY="50ms"))
    for rows, change in enumerate([add, "UPDATE readings SET reading = 2 LIMIT 1", "DO 0"], start=1):
        run.wait_until(lambda: rows_in(readings) == rows and "EXTERNAL" in run.so_far().stdout)
        source.execute(change)
    run.kill(signal.SIGTERM, status=0).says("CREATE EXTERNAL TABLE `readings`", "`changed_at` TIMESTAMP", readings)
    assert exports.numbers(readings, "reading") == [1, 1, 2]
