"""`verify` and `--repair`, against differences that other clients plant."""
import pytest

from support import extremes, shop
from support.database import series
from support.proxy import distant
from support.structure import assert_same_database
from support.values import assert_same_rows, assert_same_tables

ring = pytest.mark.routes(ring=True)


def counts(result):
    return {name: found for name, table in result.tables.items()
            if any(found := (table["missing"], table["extra"], table["changed"]))}


@pytest.mark.core
@pytest.mark.threads
def test_differences_are_named_and_repaired(migrate, source, target):
    shop.create(source)
    migrate("copy", source, target)
    target.execute("DELETE FROM purchase WHERE id = 77", "INSERT INTO purchase VALUES (4711, 1, 1, 'stray')",
                   "UPDATE purchase SET quantity = 99, note = NULL WHERE id = 123",
                   "UPDATE customer SET credit = 0.01 WHERE id = 5", "UPDATE tag SET weight = 9 WHERE place = 6",
                   "DELETE FROM visit WHERE page = 2", "INSERT INTO visit VALUES (NULL, 'again')",
                   "INSERT INTO wish VALUES (1, '')")
    before = target.contents()
    result = migrate("verify", source, target, "--json", "--page-rows", 25, "--jobs", 3, status=3)
    assert counts(result) == {"purchase": (1, 1, 1), "customer": (0, 0, 1), "tag": (0, 0, 1), "visit": (10, 1, 0),
                              "wish": (0, 1, 0)}
    found = {item["kind"]: item for item in result.tables["purchase"]["differences"]}
    for kind, key in (("missing", "77"), ("extra", "4711"), ("changed", "123")):
        assert key in str(found[kind]["key"])
    assert found["changed"]["columns"] == ["quantity", "note"]
    assert target.contents() == before
    migrate("verify", source, target, "--repair", status=(0, 3))
    assert_same_database(source, target)
    assert counts(migrate("verify", source, target, "--json")) == {}


# Pairs that a careless comparison takes for equal.
NEAR_MISSES = [
    ("<text>", "'a'", "'A'"), ("<text>", "'a'", "'a '"), ("<text>", "''", "NULL"), ("<text>", "'NULL'", "NULL"),
    ("<text>", "'é'", "'e\u0301'"), ("<text>", "'😀'", "'😁'"), ("<text>", "'1.0'", "'1.00'"), ("int", "0", "NULL"),
    ("bigint", "9007199254740993", "9007199254740992"), ("<double>", "0.3e0", "0.30000000000000004e0"),
    ("<double>", "1e-300", "0"), ("decimal(12,2)", "1.10", "1.11"), ("decimal(12,2)", "1.10", "-1.10"),
    ("<datetime>", "'2024-01-01 10:00:00.000001'", "'2024-01-01 10:00:00.000002'"),
    ("date", "'2024-01-02'", "'2024-02-01'"),
    ("<text>", f"'{'x' * 70000}'", f"'{'x' * 69999}y'"),
]
OWN_NEAR_MISSES = {
    "mysql": [("decimal(65,30)", "1", "'1.000000000000000000000000000001'"), ("float", "16777216", "16777218"),
              ("bigint unsigned", "18446744073709551615", "'18446744073709551614'"), ("json", "'[1]'", """'["1"]'"""),
              ("timestamp NULL", "'2024-11-03 05:30:00'", "'2024-11-03 06:30:00'"), ("enum('a','b')", "'a'", "'b'"),
              ("time", "'-01:00:00'", "'01:00:00'"), ("blob", "''", "NULL")],
    "postgresql": [("jsonb", "'[1, 2]'", "'[2, 1]'"), ("jsonb", "'null'", "NULL"), ("int[]", "'{1}'", "'{1,NULL}'"),
                   ("interval", "'1 day'", "'24:00:00'"), ("varbit", "'01'", "'1'"), ("boolean", "TRUE", "FALSE"),
                   ("uuid", *extremes.quoted(extremes.UUIDS[0], "04030201" + extremes.UUIDS[0][8:]))],
    "sqlite": [("boolean", "TRUE", "FALSE")],
}


def test_the_smallest_change_to_a_value_is_found(migrate, source, target):
    cases = NEAR_MISSES + OWN_NEAR_MISSES[source.engine]
    tables = extremes.create_tables(source, [(declared, [value]) for declared, value, _ in cases])
    migrate("copy", source, target)
    for table, (_, _, other) in zip(tables, cases):
        target.execute(f"UPDATE {table} SET v = {other} WHERE id = 1")
    result = migrate("verify", source, target, "--json", "--repair", status=(0, 3))
    assert counts(result) == dict.fromkeys(tables, (0, 0, 1))
    assert_same_tables(source, target)


@ring
def test_values_that_trade_places_are_found(migrate, source, target):
    source.execute("CREATE TABLE keyed (id int PRIMARY KEY, a varchar(9), b varchar(9))",
                   "INSERT INTO keyed VALUES (1, 'x', 'y'), (2, 'y', 'x'), (3, 'ab', 'c')",
                   "CREATE TABLE twins (n int)", "INSERT INTO twins VALUES (1), (1), (4), (6)")
    migrate("copy", source, target)
    target.execute("DELETE FROM keyed", "INSERT INTO keyed VALUES (1, 'y', 'x'), (2, 'x', 'y'), (3, 'a', 'bc')",
                   "DELETE FROM twins", "INSERT INTO twins VALUES (2), (2), (4), (6)")
    assert counts(migrate("verify", source, target, "--json", status=3)) == {"keyed": (0, 0, 3), "twins": (2, 2, 0)}


@pytest.mark.routes(source="mysql postgresql", target="mysql postgresql", unlike=True)
def test_keys_that_the_engines_order_differently_are_matched(migrate, source, target):
    for database in (source, target):
        rules = " COLLATE utf8mb4_general_ci" if database.engine == "mysql" else ""
        database.execute(f"CREATE TABLE t (k varchar(9){rules} PRIMARY KEY, n int)")
        database.insert("t", [("aBéZ_"[n % 5] + str(n), n) for n in range(100)])
    migrate("verify", source, target, "--page-rows", 7)
    target.execute("UPDATE t SET k = 'A5' WHERE k = 'a5'", "UPDATE t SET n = 0 WHERE k = 'é7'")
    migrate("verify", source, target, "--page-rows", 7, status=3).says("a5", "é7")
    migrate("verify", source, target, "--page-rows", 7, "--repair", status=(0, 3))
    assert_same_tables(source, target)


@ring
def test_a_table_that_differs_throughout_is_counted_in_full(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, n int)", f"INSERT INTO t SELECT n, n FROM {series(9000)}")
    migrate("copy", source, target)
    target.execute("UPDATE t SET n = 0", "DELETE FROM t WHERE id > 8000")
    result = migrate("verify", source, target, "--json", "--repair", status=(0, 3))
    assert counts(result) == {"t": (1000, 0, 8000)}
    assert_same_tables(source, target)


@ring
def test_a_repair_swaps_unique_values_and_fires_no_cascade(migrate, source, target):
    shop.create(source)
    migrate("copy", source, target)
    target.execute(*(f"UPDATE customer SET name = '{name}' WHERE id = {id}"
                     for id, name in ((1, "aside"), (2, "Zoë 1"), (1, "Zoë 2"))))
    migrate("verify", source, target, "--table", "customer", "--repair", status=(0, 3))
    assert_same_database(source, target)


@ring
def test_a_repair_under_a_condition_keeps_rows_and_columns_outside_it(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (1, 1), (2, 2), (9, 9)")
    target.execute("CREATE TABLE t (id int PRIMARY KEY, n int, own int)", "INSERT INTO t VALUES (1, 0, 5), (9, 9, 6)")
    migrate("verify", source, target, "--table", "t", "--where", "id < 5", "--repair", status=(0, 3))
    assert_same_rows([(1, 1, 5), (2, 2, None), (9, 9, 6)], target.table_rows("t"))


@ring
def test_a_missing_table_or_column_is_never_a_success(migrate, source, target):
    source.execute("CREATE TABLE present (n int, colour int)", "CREATE TABLE absent (n int)")
    target.execute("CREATE TABLE present (n int)")
    migrate("verify", source, target, "--table", "absent", status=(2, 3)).says("absent")
    migrate("verify", source, target, "--table", "present", status=(2, 3)).says("colour")


@pytest.mark.routes(source="mysql", target="postgresql")
def test_a_value_that_another_tool_rounded_or_cut_is_a_difference(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, d decimal(6,3), m datetime(6), s varchar(9))",
                   "INSERT INTO t VALUES (1, 1.005, NULL, NULL), (2, NULL, '2024-01-01 10:00:00.4', NULL), "
                   "(3, NULL, NULL, 'abcd'), (4, 1.5, '2024-01-01 10:00:00', 'abc')")
    target.execute("CREATE TABLE t (id int PRIMARY KEY, d numeric(6,2), m timestamp(0), s varchar(3))",
                   "INSERT INTO t VALUES (1, 1.01, NULL, NULL), (2, NULL, '2024-01-01 10:00:00', NULL), "
                   "(3, NULL, NULL, 'abc'), (4, 1.5, '2024-01-01 10:00:00', 'abc')")
    assert counts(migrate("verify", source, target, "--json", status=3)) == {"t": (0, 0, 3)}


@pytest.mark.routes(source="sqlite", target="postgresql")
def test_a_copy_that_verifies_itself_sees_what_the_target_altered(migrate, source, target):
    shop.create(source)
    script = migrate.write("hooks.lua", 'return { after = "UPDATE tag SET weight = 99 WHERE place = 42" }')
    migrate("copy", source, target, "--script", script, "--verify", status=3).says("tag", "42", "weight")


@pytest.mark.routes(source="mysql postgresql", target="mysql postgresql", unlike=True)
def test_small_tables_share_their_round_trips_and_may_all_differ(migrate, source, target):
    tables = [f"t{number}" for number in range(150)]
    for table in tables:
        source.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, v float(24))",
                       f"INSERT INTO {table} VALUES (1, 1.0000001), (2, 0)")
    migrate("copy", source, target)
    target.execute(*(f"UPDATE {table} SET v = 1 WHERE id = 1" for table in tables[1:]))
    with distant(source, target) as (reading, writing):
        result = migrate("verify", reading.url, writing.url, "--jobs", 2, "--json", status=3,
                         wrapper=["prlimit", "--nofile=256:"])
        assert max(reading.requests, writing.requests) < len(tables) * 0.6
    assert counts(result) == dict.fromkeys(tables[1:], (0, 0, 1))
