"""Views, checks, generated columns, defaults and index expressions mean the same in the target.

The cases are in translation/. Each test puts all of its cases through one copy and asks both engines.
"""
import datetime
import decimal
import importlib
import json
import time

import pytest

import translation
from support.values import describe_differences

PEOPLE = translation.ROWS["person"]
PERSON_COLUMNS = "id, name, email, team_id, age, salary, score, active, born, seen, created, status, doc"

every_unlike_route = pytest.mark.routes(unlike=True)


def prepare(source):
    cases = importlib.import_module(f"translation.{source.engine}")
    source.execute(*cases.TABLES)
    for table, rows in translation.ROWS.items():
        source.insert(table, rows)
    return cases


def copy(migrate, source, target, *options):
    """Copies everything, and returns the reasons for what is not carried, by name."""
    result = migrate("copy", source, target, "--json", *options).json
    return {entry["name"]: entry["reason"] for entry in result["not_carried"]}


def assert_all(cases, target, omitted, fault):
    """Case N is named `cN_`. It is listed if it is marked so, and otherwise `fault` finds nothing in it."""
    accounts = []
    for number, case in enumerate(cases):
        name = f"c{number}_"
        reasons = [reason for label, reason in omitted.items() if name in label]
        if target.engine in case.refused_by or target.dialect in case.refused_by:
            account = "" if reasons and all(reasons) else "is not listed"
        else:
            account = f"is listed: {reasons[0]}" if reasons else fault(name)
        if account:
            accounts.append(f"{case.sql}\n    {account}")
    assert not accounts, "\n".join(accounts)


def plain(value):
    """A computed value as any engine may give it: quotients and floats agree to 12 digits."""
    if isinstance(value, (int, float, decimal.Decimal)):
        return int(value) if value == int(value) else float(f"{value:.12g}")
    if isinstance(value, datetime.datetime):
        return str(value.replace(tzinfo=None))
    if isinstance(value, datetime.timedelta):
        return str((datetime.datetime.min + value).time())
    if isinstance(value, (datetime.date, datetime.time)):
        return str(value)
    if isinstance(value, dict) or str(value).startswith("{"):
        text = value if isinstance(value, str) else json.dumps(value)
        return json.dumps(json.loads(text, parse_int=float), sort_keys=True)
    return value


def view_fault(source, target, name):
    expected, actual = (sorted((tuple(map(plain, row)) for row in end.rows(f"SELECT * FROM {name}")), key=repr)
                        for end in (source, target))
    return "" if expected == actual else f"gives {actual} for {expected}"


def insert_person(database, table, row):
    """Whether a table takes a row."""
    if database.column(table, "active").type.lower() != "boolean":
        row = [int(value) if isinstance(value, bool) else value for value in row]
    marks = [database.placeholder] * len(row)
    if database.column(table, "created").type.startswith("datetimeoffset"):
        marks[PERSON_COLUMNS.split(", ").index("created")] = "CAST(%s AS datetimeoffset)"
    try:
        database.rows(f"INSERT INTO {table} ({PERSON_COLUMNS}) VALUES ({', '.join(marks)})", tuple(row))
    except database.Error:
        return False
    return True


def constraint_fault(source, target, table):
    expected, actual = ([row[0] for row in PEOPLE if insert_person(end, table, row)] for end in (source, target))
    assert 0 < len(expected) < len(PEOPLE), f"{table} does not tell the rows apart"
    return "" if expected == actual else f"takes the rows {actual} for {expected}"


def column_fault(source, target, table, name):
    def read(database):
        position = database.column_names(table).index(name)
        return [(row[0], row[position]) for row in database.table_rows(table)]
    return describe_differences(read(source), read(target))


@pytest.mark.routes(source="mysql postgresql sqlite mssql")
def test_views_return_the_same_rows(migrate, source, target):
    cases = prepare(source).VIEWS
    if source.engine == target.engine:
        cases = [case._replace(refused_by=()) for case in cases]
    for number, case in enumerate(cases):
        source.execute(f"CREATE VIEW c{number}_ AS {case.sql}\n")
    omitted = copy(migrate, source, target)
    assert_all(cases, target, omitted, lambda name: view_fault(source, target, name))


@pytest.mark.core
@every_unlike_route
def test_checks_take_the_same_rows(migrate, source, target):
    module = prepare(source)
    for number, case in enumerate(module.CHECKS):
        source.execute(f"CREATE TABLE c{number}_ ({module.PERSON}, CONSTRAINT c{number}_rule CHECK ({case.sql}))")
    omitted = copy(migrate, source, target)
    assert_all(module.CHECKS, target, omitted, lambda name: constraint_fault(source, target, name))


@pytest.mark.routes(source="postgresql sqlite", target="postgresql sqlite", unlike=True)
def test_partial_and_expression_indexes_take_the_same_rows(migrate, source, target):
    module = prepare(source)
    for number, case in enumerate(module.UNIQUE):
        source.execute(f"CREATE TABLE c{number}_ ({module.PERSON})",
                       f"CREATE UNIQUE INDEX c{number}_key ON c{number}_ {case.sql}")
    omitted = copy(migrate, source, target)
    assert_all(module.UNIQUE, target, omitted, lambda name: constraint_fault(source, target, name))


@every_unlike_route
def test_generated_columns_compute_the_same_values(migrate, source, target):
    module = prepare(source)
    columns = ", ".join(f"c{number}_ {case.sql} STORED" for number, case in enumerate(module.GENERATED))
    source.execute(f"CREATE TABLE computed ({module.PERSON}, {columns})")
    assert all(insert_person(source, "computed", row) for row in PEOPLE[:3])
    omitted = copy(migrate, source, target)
    assert not describe_differences(source.table_rows("computed"), target.table_rows("computed"))
    assert all(insert_person(end, "computed", row) for row in PEOPLE[3:] for end in (source, target))
    assert_all(module.GENERATED, target, omitted, lambda name: column_fault(source, target, "computed", name))


def copy_defaults(migrate, source, target, group):
    """Copies a table with a group of defaults; then both ends insert a second row of them."""
    cases = getattr(prepare(source), group)
    columns = ", ".join(f"c{number}_ {case.sql}" for number, case in enumerate(cases))
    source.execute(f"CREATE TABLE filled (id int PRIMARY KEY, {columns})",
                   "INSERT INTO filled (id) VALUES (0)")
    omitted = copy(migrate, source, target)
    for end in (source, target):
        end.execute("INSERT INTO filled (id) VALUES (1)")
    if source.engine == target.engine:
        cases = [case._replace(refused_by=()) for case in cases]
    return cases, omitted


@pytest.mark.core
def test_defaults_give_the_same_row(migrate, source, target):
    cases, omitted = copy_defaults(migrate, source, target, "DEFAULTS")
    assert_all(cases, target, omitted, lambda name: column_fault(source, target, "filled", name))


@pytest.mark.core
def test_defaults_of_the_present_read_the_clock(migrate, source, target):
    def fault(name):
        value = target.value(f"SELECT {name} FROM filled WHERE id = 1")
        moment = datetime.datetime.fromisoformat(value) if isinstance(value, str) else value
        seconds = moment if isinstance(moment, int) else moment.replace(tzinfo=datetime.timezone.utc).timestamp()
        return "" if abs(seconds - time.time()) < 600 else f"gives {value}"

    cases, omitted = copy_defaults(migrate, source, target, "NOW")
    assert_all(cases, target, omitted, fault)


@pytest.mark.routes(source="mysql postgresql sqlite mssql", unlike=True)
def test_random_defaults_differ_in_each_row(migrate, source, target):
    def fault(name):
        sample = source.value(f"SELECT {name} FROM filled WHERE id = 1")
        first, second = target.values(f"SELECT {name} FROM filled")
        alike = 0 <= first < 1 if isinstance(sample, float) else len(str(first)) == len(str(sample))
        return "" if alike and first != second else f"gives {first} and {second}"

    cases, omitted = copy_defaults(migrate, source, target, "RANDOM")
    assert_all(cases, target, omitted, fault)


def test_expressions_and_views_follow_new_names(migrate, source, target):
    source.execute(
        """CREATE TABLE "OrderLine" ("LineId" int PRIMARY KEY, "UnitPrice" int CHECK ("UnitPrice" > 0),
               "Date" varchar(20), "TwicePrice" int GENERATED ALWAYS AS ("UnitPrice" * 2) STORED)""",
        """INSERT INTO "OrderLine" ("LineId", "UnitPrice", "Date") VALUES (1, 5, 'UnitPrice'), (2, 7, NULL)""",
        """CREATE VIEW "Zed" AS SELECT "OrderLine"."LineId", "TwicePrice" AS "Total", "Date" FROM "OrderLine"
           WHERE "Date" = 'UnitPrice' OR "UnitPrice" > 6""",
        """CREATE VIEW "AboveZed" AS SELECT z."LineId", d."Total" / 2 AS "UnitPrice"
           FROM "Zed" z JOIN (SELECT "LineId", "Total" FROM "Zed") AS d ON d."LineId" = z."LineId" """)
    assert not copy(migrate, source, target, "--names", "snake")
    assert sorted(target.rows("SELECT line_id, unit_price FROM above_zed")) == [(1, 5), (2, 7)]
    assert not target.accepts("INSERT INTO order_line (line_id, unit_price) VALUES (3, 0)")
    target.execute("INSERT INTO order_line (line_id, unit_price) VALUES (3, 8)")
    assert target.value("SELECT total FROM zed WHERE line_id = 3") == 16


@pytest.mark.routes(source="mysql", unlike=True)
def test_a_zero_date_as_a_default_becomes_null(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, d datetime NOT NULL DEFAULT '0000-00-00 00:00:00')",
                   "CREATE VIEW v AS SELECT id FROM t WHERE d = '0000-00-00 00:00:00'")
    assert not copy(migrate, source, target)
    target.execute("INSERT INTO t (id) VALUES (1)")
    assert target.values("SELECT id FROM v") == [1]


@pytest.mark.routes(like=True)
def test_a_view_follows_columns_whose_new_names_clash(migrate, source, target):
    source.execute('CREATE TABLE a (id int, "FirstName" int, first_name int)', "INSERT INTO a VALUES (1, 2, 3)",
                   'CREATE TABLE b (id int, "FirstName" int)', "INSERT INTO b VALUES (1, 4)",
                   """CREATE VIEW v AS SELECT a."FirstName" AS x, first_name AS y, b."FirstName" AS z
                      FROM a JOIN b USING (id)""")
    assert not copy(migrate, source, target, "--names", "snake")
    assert target.rows("SELECT * FROM v") == [(2, 3, 4)]


@pytest.mark.routes(source="postgresql", unlike=True)
def test_citext_compares_without_regard_to_case(migrate, source, target):
    source.execute("CREATE EXTENSION citext", "CREATE TABLE t (id int PRIMARY KEY, email citext)",
                   "INSERT INTO t VALUES (1, 'Ann@x'), (2, 'bob@x')",
                   "CREATE VIEW v AS SELECT id FROM t WHERE email = 'ANN@X' AND email LIKE 'a%'")
    assert "v" not in copy(migrate, source, target)
    assert target.values("SELECT id FROM v") == [1]


@pytest.mark.routes(source="mysql", target="postgresql")
def test_expressions_follow_a_cast_column(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, flag tinyint(1) DEFAULT 1, CHECK (flag = 1 OR id > 1))",
                   "INSERT INTO t VALUES (1, 1), (2, 0)",
                   "CREATE VIEW v AS SELECT sum(flag) AS n FROM t WHERE flag")
    assert not copy(migrate, source, target, "--cast", "tinyint(1)=boolean")
    target.execute("INSERT INTO t (id) VALUES (3)")
    assert target.value("SELECT n FROM v") == 2
    assert not target.accepts("INSERT INTO t VALUES (0, false)")


@pytest.mark.routes(source="sqlite", target="postgresql")
def test_a_view_that_would_grow_without_bound_is_listed(migrate, source, target):
    nested = "word"
    for _ in range(25):
        nested = f"substr({nested}, id, id)"
    source.execute("CREATE TABLE t (id integer, word text)", f"CREATE VIEW v AS SELECT {nested} AS x FROM t")
    assert "too long" in copy(migrate, source, target)["v"]


@pytest.mark.routes(source="postgresql", unlike=True)
def test_a_view_that_would_take_another_type_for_its_text_is_listed(migrate, source, target):
    source.execute("CREATE TABLE t (stay int4range, address inet, words tsvector, tags text[])",
                   "INSERT INTO t VALUES ('[1,5)', '10.0.0.1', 'a b', '{x}')",
                   "CREATE VIEW arrival AS SELECT lower(stay) FROM t",
                   "CREATE VIEW masked AS SELECT address::text FROM t",
                   "CREATE VIEW counted AS SELECT length(words) FROM t",
                   "CREATE VIEW shown AS SELECT concat(address, upper(tags::text)) AS v FROM t")
    assert sorted(copy(migrate, source, target)) == ["arrival", "counted", "masked"]
    assert not view_fault(source, target, "shown")


@pytest.mark.routes(source="postgresql", unlike=True)
def test_a_view_of_a_table_shows_the_rows_of_its_heirs(migrate, source, target):
    source.execute("CREATE TABLE parent (n int)", "CREATE TABLE heir (more int) INHERITS (parent)",
                   "CREATE TABLE twice () INHERITS (heir, parent)", "INSERT INTO parent VALUES (1)",
                   "INSERT INTO heir VALUES (2)", "INSERT INTO twice VALUES (3)",
                   "CREATE VIEW everyone AS SELECT n FROM parent", "CREATE VIEW own AS SELECT n FROM ONLY parent")
    migrate("plan", source, target, "--exclude", "twice").says("it uses twice, which is not carried")
    copy(migrate, source, target)
    assert not view_fault(source, target, "everyone") and not view_fault(source, target, "own")


@pytest.mark.routes(source="sqlite", unlike=True)
def test_what_a_sqlite_column_holds_decides_how_it_compares(migrate, source, target):
    source.execute("CREATE TABLE t (id integer, ok boolean, n integer)",
                   "INSERT INTO t VALUES (1, 't', 10), (2, 'f', ''), (3, 't', 9)",
                   "CREATE TABLE fresh (ok boolean CHECK (ok IN ('t', 'f')))",
                   "CREATE VIEW chosen AS SELECT id last FROM t time WHERE ok = 't' AND n <> 9",
                   "CREATE VIEW large AS SELECT id FROM t WHERE n > 9", "CREATE VIEW most AS SELECT max(n) FROM t")
    assert sorted(copy(migrate, source, target)) == ["large", "most"]
    assert not view_fault(source, target, "chosen")
    target.execute("INSERT INTO fresh VALUES (true), (false)")


@pytest.mark.routes(source="mysql", unlike=True)
def test_the_ways_of_mysql_columns_are_kept(migrate, source, target):
    source.execute("CREATE TABLE t (zip int(5) ZEROFILL, born year, code char(4), tags set('a', 'b'), word varchar(9))",
                   "INSERT INTO t VALUES (42, 0, 'ab', 'b', '12E3'), (123456, 1999, 'c', 'a', '7')",
                   """CREATE VIEW v AS SELECT concat(zip, born) AS shown, code = 'ab  ' AS padded,
                      find_in_set('B', tags) AS place, cast(word AS signed) AS number FROM t""")
    copy(migrate, source, target)
    assert not view_fault(source, target, "v")


@pytest.mark.routes(source="postgresql sqlite", like=True)
def test_a_keyword_is_not_taken_for_a_column(migrate, source, target):
    value = "at AT TIME ZONE zone" if source.engine == "postgresql" else "at"
    source.execute('CREATE TABLE t (at timestamptz, zone text, "First" int)',
                   "INSERT INTO t VALUES ('2020-01-01', 'UTC', 1)",
                   f'CREATE VIEW v AS SELECT {value} FROM t ORDER BY "First" nulls first')
    assert not copy(migrate, source, target)
    assert not view_fault(source, target, "v")
