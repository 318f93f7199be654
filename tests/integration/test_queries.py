"""Any SELECT as the source table, and the same selection from many databases."""
import sqlite3

import pytest

from support.database import series
from support.interrupting import start_copy
from support.values import assert_same_rows

NUMBERS = "SELECT n, n % 7 AS weekday, NULLIF(n % 50, 0) AS sparse FROM t"


def fill(database, count, offset=0):
    database.execute("CREATE TABLE t (n integer PRIMARY KEY, label varchar(20))",
                     f"INSERT INTO t SELECT n + {offset}, 'row' FROM {series(count)}")


def numbers(count):
    return [(n, n % 7, n % 50 or None) for n in range(1, count + 1)]


def test_a_join_arrives_with_its_types(migrate, source, target):
    source.execute("CREATE TABLE person (id integer PRIMARY KEY, name varchar(30), born date)",
                   "CREATE TABLE pay (person integer, amount decimal(9, 2), note <blob>)",
                   "INSERT INTO person VALUES (1, 'Zoë', '1990-02-03'), (2, 'Ivo', NULL)",
                   "INSERT INTO pay VALUES (1, 1234567.89, NULL)")
    query = "SELECT id, name, born, amount, id * 2 AS twice FROM person LEFT JOIN pay ON person = id -- all\n;"
    migrate.write("report.sql", "\ufeff" + query.replace("\n", "\r\n"))
    migrate("copy", source, target, "--query-file", "report.sql", "--into", "report")
    assert target.column_names("report") == ["id", "name", "born", "amount", "twice"]
    rows = target.rows("SELECT name, born, amount, twice FROM report ORDER BY id")
    assert [tuple(map(str, row)) for row in rows] == [("Zoë", "1990-02-03", "1234567.89", "2"),
                                                      ("Ivo", "None", "None", "4")]
    migrate("verify", source, target, "--query", query, "--into", "report")


@pytest.mark.routes(source="sqlite")
def test_a_comment_ends_at_a_bare_carriage_return(migrate, source):
    source.execute("CREATE TABLE t (n int)", "INSERT INTO t VALUES (1), (2)")
    migrate.write("q.sql", "").write_bytes(b"SELECT n FROM t -- only some\rWHERE n = 2\r")
    assert migrate("copy", source, "csv:-", "--query-file", "q.sql").stdout == "n\n2\n"


@pytest.mark.parametrize("key", ["n", "weekday", "sparse,weekday"])
def test_a_key_that_repeats_or_is_null_loses_no_row(migrate, source, key):
    fill(source, 300)
    result = migrate("copy", source, "sqlite:out.db", "--query", NUMBERS, "--key", key, "--page-rows", 25, "--json")
    assert result.tables["query"]["pages"] > 4
    assert_same_rows(numbers(300), sqlite3.connect(migrate.cwd / "out.db").execute("SELECT * FROM query").fetchall())


@pytest.mark.routes(source="mysql sqlite", target="postgresql")
def test_a_killed_query_resumes(migrate, source, target):
    fill(source, 400)
    words = ("--query", NUMBERS, "--key", "n", "--into", "numbers")
    start_copy(migrate, source, target, *words).kill()
    migrate("copy", source, target, *words)
    assert_same_rows(numbers(400), target.table_rows("numbers"))


def test_a_bad_query_is_refused_and_changes_nothing(migrate, source):
    fill(source, 3)
    for query, cause in [("SELECT absent FROM t", "absent"), ("SELECT n, n FROM t", "two columns"),
                         ("SELECT n FROM t; DELETE FROM t", "several statements"), ("DELETE FROM t", "the query")]:
        migrate("copy", source, "sqlite:out.db", "--query", query, status=2).says(cause)
    assert source.count("t") == 3
    assert not (migrate.cwd / "out.db").exists()


@pytest.mark.routes(source="mysql postgresql")
def test_each_database_of_a_server_is_appended_to_a_history(migrate, new_database, source, target):
    shops = [new_database(source.engine, f"{source.name}_shop{i}") for i in range(5)]
    for i, shop in enumerate(shops):
        fill(shop, i + 1)
    words = ("copy", source, target, "--query", "SELECT COUNT(*) AS total FROM t", "--into", "history")
    migrate(*words, "--each", f"{source.name}_shop*")
    migrate(*words, "--each", f"{source.name}_shop*", status=2).says("history", "--if-exists")
    migrate(*words, "--each-query", f"SELECT '{shops[0].name}'", "--if-exists", "append")
    assert_same_rows([(i + 1, shop.name) for i, shop in enumerate(shops)] + [(1, shops[0].name)],
                     target.table_rows("history"))
    assert target.tables() == ["history"]


def test_a_database_that_is_down_is_fetched_by_the_same_command(migrate, new_database, target):
    up = {"one": new_database("mysql"), "two": new_database("postgresql")}
    for database in up.values():
        fill(database, 3)
    migrate.write("list", "# shops\r\nlate.db\r\n\r\n" + "".join(f"{name} = {db}\r\n" for name, db in up.items()))
    words = (up["one"], target, "--each-file", "list")
    migrate.write("list", (migrate.cwd / "list").read_text().replace("late.db", "./late.db"))
    result = migrate("copy", *words, "--json", status=1).says("late")
    assert [entry["name"] for entry in result.json["databases"] if "error" in entry] == ["late"]
    assert target.primary_key("t") == ["source_database", "n"]
    up["one"].execute("DROP TABLE t")
    with sqlite3.connect(migrate.cwd / "late.db") as late:
        late.executescript("CREATE TABLE t (n integer PRIMARY KEY, label text); INSERT INTO t VALUES (1, 'late')")
    assert migrate("copy", *words, "--json").tables["t"]["rows"] == 7
    assert_same_rows([(n, "row", name) for name in up for n in (1, 2, 3)] + [(1, "late", "late")],
                     target.table_rows("t"))
    assert target.tables() == ["t"]

    fill(up["one"], 3)
    target.execute("DELETE FROM t WHERE n = 2 AND source_database = 'two'")
    assert migrate("verify", *words, "--json", status=3).tables["t"]["missing"] == 1
    migrate("verify", *words, "--repair")
    assert target.count("t") == 7
