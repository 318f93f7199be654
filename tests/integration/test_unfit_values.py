"""A value that the target cannot hold stops the run, is set aside, or is altered on request; never in silence."""
import datetime

import pytest

from support import extremes
from support.database import series
from support.proxy import Proxy
from support.values import assert_same_rows, assert_same_tables, differences

ring = pytest.mark.routes(ring=True)

HARD = {
    "mysql": [("date", "'2020-00-15'"), ("datetime", "'2020-01-00 10:00:00'"), ("date", "'0000-01-01'"),
              ("text", "CONCAT('a', CHAR(0 USING ascii), 'b')"), ("json", r"""'["\u0000"]'"""),
              ("text", "x'eda080'"), ("text CHARSET ascii", "_binary x'e9'")],
    "postgresql": [
        *((kind, f"'{text}'") for kind in ("float8", "real", "numeric") for text in ("NaN", "Infinity", "-Infinity")),
        *((kind, f"'{text}'") for kind in ("date", "timestamp", "timestamptz")
          for text in ("infinity", "-infinity", "12000-01-01", "0044-03-15 BC")),
        ("numeric(5,2)", "'NaN'"), ("numeric", "1e100 + 1e-100"), ("char(5)", "'a'"),
        ("json", """'{"a": 1, "a": 2}'"""), ("jsonb", "'[1e400, 0.12345678901234567890123, 18446744073709551616]'"),
        ("json", "(repeat('[', 200) || repeat(']', 200))::json")],
    "sqlite": [("REAL", "9e999"), ("TEXT", "CAST(x'61ff62' AS TEXT)"), ("TEXT", "'a' || char(0) || 'b'"),
               ("DATE", "'2023-02-30'"), ("DATE", "'0000-00-00'"), ("DATETIME", "'2024-01-01 23:59:60'"),
               ("DECIMAL(5,2)", "0.1 + 0.2"), ("DECIMAL(5,2)", "1e300"), ("JSON", "'{'"),
               ("UUID", "'0102030405060708090A0B0C0D0E0F10'")],
}


def read_leniently(database, table):
    """The second row's value, or None if there is no such row; text that is not UTF-8 comes as bytes."""
    try:
        return [row for row in database.table_rows(table) if row[0] == 1]
    except (UnicodeDecodeError, database.Error):
        database.disconnect()
        return [(1, bytes.fromhex(value)) for value in database.values(f"SELECT hex(v) FROM {table} WHERE id = 1")]


def accepted_cases(source):
    """MySQL refuses some of the broken text that MariaDB stores."""
    return [case for case in HARD[source.engine] if source.dialect != "mysql" or "x'" not in case[1]]


def test_a_hard_value_arrives_exactly_or_is_set_aside(migrate, source, target):
    tables = extremes.create_tables(source, [(kind, [value]) for kind, value in accepted_cases(source)])
    result = migrate("copy", source, target, "--max-rejects", 100, "--json", status=(0, 3))
    rejected = [reject["table"].split(".")[-1] for reject in migrate.rejects()] if result.status else []
    if source.engine == target.engine:
        assert rejected == []
    wrong = {}
    for table in tables:
        assert target.count(table) == result.tables[table]["rows"] == 2 - rejected.count(table)
        if table not in rejected and any(found := differences(read_leniently(source, table),
                                                              read_leniently(target, table))):
            wrong[table] = found
    assert wrong == {}


COERCIONS = [
    ("nul", "mysql", "postgresql", "text", "CONCAT('a', CHAR(0 USING ascii), 'b')", ["ab"]),
    ("dates", "mysql", "postgresql", "date NOT NULL", "'2020-00-15'", [None]),
    ("dates", "postgresql", "mysql", "timestamp", "'infinity'", [None]),
    ("floats", "postgresql", "mysql", "float8", "'NaN'", [None]),
    ("floats", "postgresql", "sqlite", "float8", "'NaN'", [None]),
    ("encoding", "sqlite", "postgresql", "text", "CAST(x'61ff62' AS TEXT)", ["a\ufffdb"]),
    ("fraction", "postgresql", "mysql", "timestamp", "'2024-12-31 23:59:59.999999'",
     [datetime.datetime(2024, 12, 31, 23, 59, 59, 999000)]),
]
CASTS = {"fraction": ["--cast", "reading.amount=datetime(3)"], "encoding": ["--cast", "reading.amount=text"]}


@pytest.mark.parametrize("kind, origin, destination, declared, value, expected", COERCIONS,
                         ids=["-".join(case[:3]) for case in COERCIONS])
def test_an_unfit_value_stops_the_run_and_its_remedy_resumes_it(
        migrate, new_database, kind, origin, destination, declared, value, expected):
    source, target = new_database(origin), new_database(destination)
    source.execute(f"CREATE TABLE reading (id int PRIMARY KEY, amount {declared})",
                   f"INSERT INTO reading VALUES (4711, {value})")
    command = ("copy", source, target, *CASTS.get(kind, []))
    migrate(*command, status=1).says("reading", "amount", "4711", f"--coerce {kind}")
    migrate(*command, "--coerce", kind, "--verify").says(kind)
    assert target.values("SELECT amount FROM reading") == expected
    assert target.tables() == ["reading"]


def create_narrow_target(source, target, rows=300):
    """Of each hundred rows, the target refuses one by its type, one by NOT NULL and one by a check."""
    source.execute("CREATE TABLE t (id int PRIMARY KEY, n int, word varchar(9))",
                   f"""INSERT INTO t SELECT n, CASE n % 100 WHEN 10 THEN 0 WHEN 11 THEN NULL ELSE n END,
                       CASE n % 100 WHEN 50 THEN 'too long' ELSE 'ok' END FROM {series(rows)}""")
    check = " CHECK (length(word) <= 4)" if target.engine == "sqlite" else ""
    target.execute(f"CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL CHECK (n > 0), word varchar(4){check})")


@pytest.mark.threads
@ring
def test_rejected_rows_are_all_in_the_file_and_the_rest_in_the_target(migrate, source, target):
    create_narrow_target(source, target)
    result = migrate("copy", source, target, "--data-only", "--max-rejects", 9, "--page-rows", 70, "--json",
                     "--rejects-file", "aside.jsonl", status=3)
    assert (result.tables["t"]["rows"], result.tables["t"]["rejected"]) == (291, 9)
    rejects = migrate.rejects("aside.jsonl")
    assert all(reject["reason"] for reject in rejects)
    aside = [tuple(reject["row"][name] for name in ("id", "n", "word")) for reject in rejects]
    assert_same_rows(source.table_rows("t"), target.table_rows("t") + aside)


@ring
def test_one_reject_too_many_stops_and_a_resume_lists_each_once(migrate, source, target):
    create_narrow_target(source, target)
    command = ("copy", source, target, "--data-only", "--page-rows", 70, "--max-rejects")
    migrate(*command, 8, status=1).says("--max-rejects")
    result = migrate(*command, 9, "--json", status=3)
    assert (result.tables["t"]["rows"], result.tables["t"]["rejected"]) == (291, 9)
    assert sorted(reject["row"]["id"] for reject in migrate.rejects()) == [
        hundred + n for hundred in (0, 100, 200) for n in (10, 11, 50)]


@ring
def test_rejects_of_a_table_without_a_key_leave_its_duplicates_alone(migrate, source, target):
    source.execute("CREATE TABLE t (n int)", f"INSERT INTO t SELECT n % 50 FROM {series(200)}")
    target.execute("CREATE TABLE t (n int CHECK (n > 0))")
    migrate("copy", source, target, "--data-only", "--max-rejects", 4, status=3)
    assert_same_rows(source.rows("SELECT n FROM t WHERE n > 0"), target.table_rows("t"))


@pytest.mark.routes(source="sqlite", target="postgresql")
def test_no_row_is_set_aside_unless_its_file_can_be_written(migrate, source, target):
    create_narrow_target(source, target)
    migrate("copy", source, target, "--data-only", "--max-rejects", 9, "--rejects-file", "absent/aside.jsonl",
            status=(1, 2)).says("absent/aside.jsonl")
    migrate("copy", source, target, "--data-only", "--max-rejects", 9, status=3)
    assert len(migrate.rejects()) == 9


NARROWER = [
    ("int", "70000", "smallint"), ("int", "2", "boolean"), ("decimal(6,3)", "1.005", "decimal(6,2)"),
    ("decimal(6,3)", "1.5", "int"), ("decimal(6,1)", "12345", "decimal(4,1)"), ("<double>", "0.123456789", "float(24)"),
    ("bigint", "9007199254740993", "<double>"), ("varchar(9)", "'ab   '", "varchar(3)"),
    ("varchar(9)", "'12abc'", "int"), ("varchar(9)", "''", "int"), ("<datetime>", "'2024-01-01 10:00:00'", "date"),
    ("<datetime>", "'2024-01-01 10:00:00.5'", "timestamp(0)"), ("<double>", "0.125", "decimal(5,2)"),
]
MYSQL_NARROWER = [
    ("int", "-1", "int unsigned"), ("varchar(9)", "'😀'", "varchar(9) CHARSET latin1"), ("int", "1800", "year"),
    ("varchar(9)", "'c'", "enum('a','b')"), ("varchar(9)", "'a,c'", "set('a','b')"), ("int", "24", "year"),
    ("<datetime>", "'1960-01-01 10:00:00'", "timestamp NULL"), ("<text>", f"'{'é' * 200}'", "tinytext"),
    ("varchar(9)", "'A'", "enum('a','b') COLLATE utf8mb4_general_ci"), ("<double>", "0.125", "double(5,2)"),
]


@pytest.mark.parametrize("bulk", [1, 0], ids=["bulk", "inserts"])
@pytest.mark.routes(source="postgresql", target="mysql")
def test_mysql_never_rounds_or_cuts_a_value_to_fit(migrate, source, target, bulk):
    # MySQL's boolean is a tinyint, which holds 2.
    cases = [case for case in NARROWER if case[2] != "boolean"] + MYSQL_NARROWER
    with target.server.changed(local_infile=bulk, sql_mode=""):
        assert_all_rejected(migrate, source, target, cases)


@pytest.mark.routes(source="mysql postgresql", target="postgresql")
def test_postgresql_never_rounds_or_cuts_a_value_to_fit(migrate, source, target):
    assert_all_rejected(migrate, source, target, NARROWER)


def assert_all_rejected(migrate, source, target, cases):
    tables = extremes.create_tables(source, [(wide, [value]) for wide, value, _ in cases])
    for table, (_, _, narrow) in zip(tables, cases):
        target.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, v {narrow})")
    migrate("copy", source, target, "--data-only", "--max-rejects", len(cases), status=3)
    altered = {case: rows for case, table in zip(cases, tables) if (rows := target.table_rows(table)) != [(0, None)]}
    assert altered == {}
    assert len(migrate.rejects()) == len(cases)


@pytest.mark.routes(source="postgresql", target="sqlite")
def test_an_existing_sqlite_column_never_alters_a_value_by_its_affinity(migrate, source, target):
    assert_all_rejected(migrate, source, target, [
        ("numeric(30,4)", "12345678901234567890.5678", "decimal(30,4)"), ("text", "'007'", "string"),
        ("bigint", "9007199254740993", "real")])


@pytest.mark.routes(source="mysql", target="postgresql")
def test_a_cast_to_boolean_refuses_two_and_another_cast_is_its_remedy(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, flag tinyint(1))", "INSERT INTO t VALUES (1, 1), (4711, 2)")
    migrate("copy", source, target, "--cast", "tinyint(1)=boolean", status=1).says("flag", "4711")
    migrate("copy", source, target, "--restart")
    assert_same_tables(source, target)


@pytest.mark.routes(source="mysql postgresql", target="mysql postgresql")
@pytest.mark.parametrize("round_trip_seconds", [0, 0.003])
def test_a_refused_row_is_found_among_tables_that_share_their_round_trips(migrate, source, target, round_trip_seconds):
    for number in range(20):
        source.execute(f"CREATE TABLE t{number} (id int PRIMARY KEY, v varchar(9))",
                       f"INSERT INTO t{number} VALUES (1, '{number}'), (2, '{'[' if number == 12 else '[]'}')")
    with Proxy(target.server, round_trip_seconds) as proxy:
        command = "copy", source, target.url_with(port=proxy.port), "--cast", "t12.v=json", "--jobs", 2
        migrate(*command, status=1).says("t12", "id=2")
        assert migrate(*command, "--max-rejects", 1, "--json", status=3).tables["t12"]["rejected"] == 1
    assert target.values("SELECT id FROM t12") == [1]
    assert_same_tables(source, target, [f"t{number}" for number in range(20) if number != 12])


@pytest.mark.routes(source="mysql sqlite", target="postgresql")
def test_a_number_is_no_interval(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, span bigint)", "INSERT INTO t VALUES (1, NULL), (2, 1000000)")
    target.execute("CREATE TABLE t (id int PRIMARY KEY, span interval)")
    migrate("copy", source, target, "--data-only", status=1).says("id=2", "span", "interval")
    assert target.values("SELECT span FROM t WHERE span IS NOT NULL") == []


ROUNDED = [("numeric(3,1)[]", "{1.50,2}", "{1.25}"), ("numeric(3)[]", "{1.0,2e1}", "{15e-1}"),
           ("interval(0)", "1 day 00:00:01.000", "00:00:01.5"), ("interval", "00:00:01.123456", "00:00:01.1234567"),
           ("timestamp(1)[]", '{"2020-01-01 10:00:00.5"}', '{"2020-01-01 10:00:00.55"}'),
           ("timetz(0)", "10:00:00+02", "10:00:00.5+02")]


@pytest.mark.routes(source="sqlite postgresql", target="postgresql")
def test_a_text_is_not_rounded_by_a_type_of_the_server(migrate, source, target):
    for number, (kind, fitting, finer) in enumerate(ROUNDED):
        source.execute(f"CREATE TABLE t{number} (id int PRIMARY KEY, v text)",
                       f"INSERT INTO t{number} VALUES (1, '{fitting}'), (2, '{finer}')")
        target.execute(f"CREATE TABLE t{number} (id int PRIMARY KEY, v {kind})")
    migrate("copy", source, target, "--data-only", "--max-rejects", 100, status=3)
    for number, (kind, fitting, _) in enumerate(ROUNDED):
        assert target.rows(f"SELECT id, v = '{fitting}'::{kind} FROM t{number}") == [(1, True)]


@pytest.mark.routes(source="mysql", target="postgresql")
def test_a_time_is_not_rounded_by_an_interval(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, v time(3))", "INSERT INTO t VALUES (1, '10:00:00.5')")
    target.execute("CREATE TABLE t (id int PRIMARY KEY, v interval day to second(0))")
    migrate("copy", source, target, "--data-only", status=1).says("finer fraction", "--coerce fraction")


@pytest.mark.routes(source="postgresql", target="postgresql")
@pytest.mark.parametrize("held, narrower, value", [
    ("interval", "interval day", "'1 day 1 hour'"), ("int", "numeric(2,-2)", "123"),
    ("float8[]", "real[]", "'{0.123456789}'"), ("timestamp[]", "date[]", """'{"2020-01-01 10:00"}'"""),
    ("timestamptz[]", "timestamp[]", """'{"2020-01-01 10:00+02"}'""")])
def test_a_type_that_would_cut_unseen_is_refused(migrate, source, target, held, narrower, value):
    source.execute(f"CREATE TABLE t (v {held})", f"INSERT INTO t VALUES ({value})")
    target.execute(f"CREATE TABLE t (v {narrower})", f"INSERT INTO t VALUES ({value})")
    migrate("copy", source, target, "--if-exists", "truncate", status=2).says("t.v", "round or cut")
    migrate("verify", source, target, "--repair", status=2).says("t.v", "round or cut")
    assert target.count("t") == 1


@pytest.mark.routes(source="postgresql", target="mysql")
@pytest.mark.parametrize("held, narrower", [("float8", "double(12,2)"), ("numeric", "float(7,2)")])
def test_a_float_with_a_scale_rounds_nothing(migrate, source, target, held, narrower):
    source.execute(f"CREATE TABLE t (id int PRIMARY KEY, v {held})", "INSERT INTO t VALUES (0, 1.005)",
                   "INSERT INTO t SELECT n, (n - 2000) * 0.37 FROM generate_series(1, 4000) n")
    target.execute(f"CREATE TABLE t (id int PRIMARY KEY, v {narrower})")
    result = migrate("copy", source, target, "--data-only", "--max-rejects", 10, "--json", status=3)
    assert result.tables["t"]["rejected"] == 1
    assert target.value("SELECT COUNT(*) FROM t WHERE CAST(v AS decimal(12,2)) = (id - 2000) * 0.37") == 4000
