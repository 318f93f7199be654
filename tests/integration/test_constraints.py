"""Indexes, constraints and collations: the target accepts and refuses the same rows, or the report says so."""
import pytest

from support.database import Index, series
from support.structure import assert_same_database
from support.values import assert_same_tables

ring = pytest.mark.routes(ring=True)


def verdicts(database, table, rows):
    return [database.accepts(f"INSERT INTO {table} VALUES ({row})") for row in rows]


def test_checks_and_composite_keys_with_their_actions_arrive(migrate, source, target):
    source.execute("CREATE TABLE p (x int NOT NULL, y int NOT NULL, code int UNIQUE, PRIMARY KEY (y, x))",
                   """CREATE TABLE c (a int, b int, code int, n int CHECK (n > 0), word varchar(9),
                      CONSTRAINT fitting CHECK (word IN ('on', 'off') OR n BETWEEN 5 AND 6),
                      FOREIGN KEY (b, a) REFERENCES p (y, x) ON DELETE CASCADE ON UPDATE CASCADE,
                      FOREIGN KEY (code) REFERENCES p (code) ON DELETE SET NULL)""",
                   "INSERT INTO p VALUES (1, 2, NULL), (3, 4, NULL), (5, 6, 7)",
                   "INSERT INTO c VALUES (1, 2, 7, 1, 'on')")
    migrate("copy", source, target, "--strict")
    assert_same_database(source, target)
    rows = ["1, 2, 7, 0, 'on'", "1, 2, 7, 1, 'odd'", "1, 2, 7, 5, 'odd'", "2, 1, 7, 1, 'on'", "NULL, 9, 7, NULL, NULL"]
    assert verdicts(target, "c", rows) == [False, False, True, False, True]


SPECIAL_INDEXES = {
    "postgresql": ["(a, b) INCLUDE (c) WHERE c = 0", "(a) INCLUDE (b)", "(lower(word))", "(a DESC, b)",
                   "(a, (b + c))", "(a) NULLS NOT DISTINCT"],
    "sqlite": ["(a, b) WHERE c = 0", "(lower(word))", "(a DESC, b)", "(word COLLATE NOCASE)"],
    "mysql": ["(word(2))", "(a DESC, b)", "(a, word(1))"],
}
PROBES = ["1, 1, 0, 'abc'", "1, 1, 1, 'ABC'", "1, 1, 0, 'abd'", "1, 2, 0, 'x'", "1, 1, 1, 'abc'", "2, 2, 2, 'ax'",
          "NULL, 1, 0, NULL", "NULL, 1, 0, NULL"]


def test_a_special_unique_index_refuses_the_same_rows_or_is_listed(migrate, source, target):
    indexes = SPECIAL_INDEXES[source.engine]
    exact = " COLLATE utf8mb4_bin" if source.engine == "mysql" else ""
    for number, definition in enumerate(indexes):
        source.execute(f"CREATE TABLE t{number} (a int, b int, c int, word varchar(9){exact})",
                       f"CREATE UNIQUE INDEX special{number} ON t{number} {definition}")
    listed = migrate("copy", source, target, "--json").not_carried
    for number, definition in enumerate(indexes):
        if f"special{number}" in listed:
            assert source.engine != target.engine and "DESC" not in definition
            assert target.engine == "mysql" or "WHERE" not in definition and "lower" not in definition
            assert f"special{number}" in migrate.todo()
        else:
            assert verdicts(target, f"t{number}", PROBES) == verdicts(source, f"t{number}", PROBES), definition


@pytest.mark.routes(source="mysql")
def test_a_full_text_index_never_becomes_a_b_tree(migrate, source, target):
    source.execute("SET group_concat_max_len = 100000", "CREATE TABLE t (id int PRIMARY KEY, body text, "
                   "FULLTEXT KEY words (body))")
    source.insert("t", [(1, " ".join(f"w{n * 7919 % 100003:x}" for n in range(8000)))])
    listed = migrate("copy", source, target, "--json").not_carried
    assert_same_tables(source, target)
    if target.engine == "mysql":
        assert target.value("SELECT id FROM t WHERE MATCH (body) AGAINST ('w1eef' IN BOOLEAN MODE)") == 1
    elif target.engine == "postgresql":
        assert "gin" in target.value("SELECT indexdef FROM pg_indexes WHERE indexname LIKE '%words%'")
    else:
        assert "words" in listed


@pytest.mark.routes(source="postgresql sqlite", target="mysql")
def test_keys_that_differ_in_case_accent_or_padding_stay_apart(migrate, source, target):
    source.execute("CREATE TABLE t (k varchar(9) PRIMARY KEY, u text UNIQUE)")
    source.insert("t", [(word, word) for word in ("a", "A", "á", "a ", "😀", "😁")])
    migrate("copy", source, target, "--strict", "--verify")
    assert_same_database(source, target)
    assert target.values("SELECT k FROM t WHERE k = 'a'") == ["a"]


@pytest.mark.routes(source="mysql")
def test_a_collation_that_ignores_case_is_kept_or_the_change_reported(migrate, source, target):
    source.execute("CREATE TABLE t (k varchar(9) COLLATE utf8mb4_general_ci UNIQUE)", "INSERT INTO t VALUES ('a')")
    result = migrate("copy", source, target)
    if target.accepts("INSERT INTO t VALUES ('A')"):
        assert target.engine != "mysql"
        result.says("case")


@ring
def test_orphans_are_named_and_cost_nothing_else(migrate, source, target):
    source.execute("CREATE TABLE p (id int PRIMARY KEY)", "INSERT INTO p VALUES (1)",
                   *(f"CREATE TABLE {name} (p int, FOREIGN KEY (p) REFERENCES p (id))" for name in ("stray", "sound")),
                   {"mysql": "SET foreign_key_checks = 0", "sqlite": "PRAGMA foreign_keys = OFF",
                    "postgresql": "SET session_replication_role = replica"}[source.engine],
                   "INSERT INTO stray VALUES (1), (4711), (NULL)", "INSERT INTO sound VALUES (1)")
    migrate("copy", source, target, status=3).says("stray", "4711")
    assert_same_tables(source, target)
    assert not target.accepts("INSERT INTO sound VALUES (2)")


@pytest.mark.routes(source="postgresql")
def test_a_check_that_the_rows_break_costs_no_row(migrate, source, target):
    source.execute("CREATE TABLE t (n int)", "INSERT INTO t VALUES (-1), (1)",
                   "ALTER TABLE t ADD CONSTRAINT above_zero CHECK (n > 0) NOT VALID")
    result = migrate("copy", source, target, status=(0, 3))
    assert_same_tables(source, target)
    if target.accepts("INSERT INTO t VALUES (-2)"):
        assert target.engine != "postgresql"
        result.says("above_zero")


@pytest.mark.routes(source="sqlite", target="mysql")
@pytest.mark.parametrize("options", [(), ("--max-rejects", 5, "--page-rows", 2), ("--if-exists", "replace")])
def test_a_translated_check_precedes_the_rows_unless_they_break_it(migrate, source, target, options):
    source.execute("PRAGMA ignore_check_constraints = ON", *(
        statement for table, first in (("met", 1), ("broken", -1)) for statement in (
            f"CREATE TABLE {table} (id int PRIMARY KEY, n int CONSTRAINT {table}_above CHECK (n > 0))",
            f"INSERT INTO {table} SELECT n, n FROM {series(9)} UNION SELECT 10, {first}")))
    if "replace" in options:
        target.execute("CREATE TABLE broken (old int)")
    migrate("copy", source, target, *options, status=3).says("the rows break the check", "broken_above")
    assert_same_tables(source, target)
    assert not target.accepts("INSERT INTO met VALUES (11, 0)")

    def alterations():
        return target.rows("SHOW GLOBAL STATUS LIKE 'Com_alter_table'")
    target.execute("DROP TABLE met")
    before = alterations()
    migrate("copy", source, target, "--table", "met")
    assert alterations() == before
    assert not target.accepts("INSERT INTO met VALUES (11, 0)")


@pytest.mark.routes(source="sqlite", target="mysql postgresql")
def test_a_null_in_a_sqlite_key_is_not_lost_or_changed(migrate, source, target):
    source.execute("CREATE TABLE t (k text PRIMARY KEY, n int)", "INSERT INTO t VALUES ('a', 1), (NULL, 2), (NULL, 3)")
    migrate("copy", source, target, "--page-rows", 1, status=(0, 3))
    assert_same_tables(source, target)


@pytest.mark.routes(source="mysql", unlike=True)
def test_an_unsigned_key_and_its_references_get_one_type(migrate, source, target):
    source.execute("CREATE TABLE p (id bigint unsigned AUTO_INCREMENT PRIMARY KEY, n int)",
                   "CREATE TABLE c (p bigint unsigned, FOREIGN KEY (p) REFERENCES p (id))",
                   "CREATE TABLE high (id bigint unsigned AUTO_INCREMENT PRIMARY KEY)",
                   "CREATE TABLE low (h bigint unsigned, FOREIGN KEY (h) REFERENCES high (id))",
                   "INSERT INTO p VALUES (1, 1)", "INSERT INTO c VALUES (1)",
                   "INSERT INTO high VALUES (1), (18446744073709551000)", "INSERT INTO low VALUES (1)")
    migrate("copy", source, target, "--verify")
    assert_same_database(source, target)
    target.execute("INSERT INTO p (n) VALUES (2)", "INSERT INTO c VALUES (2)")


@pytest.mark.routes(source="postgresql sqlite", target="mysql postgresql", unlike=True)
def test_linked_columns_of_different_types_can_still_be_linked(migrate, source, target):
    source.execute("CREATE TABLE p (id bigint PRIMARY KEY, code text UNIQUE)",
                   "CREATE TABLE c (p smallint REFERENCES p, code varchar(5) REFERENCES p (code))",
                   "CREATE TABLE childless (p int REFERENCES p, code text REFERENCES p (code))",
                   "INSERT INTO p VALUES (1, 'a'), (5000000000, 'much longer')", "INSERT INTO c VALUES (1, 'a')")
    migrate("copy", source, target, "--strict")
    assert_same_database(source, target)


@pytest.mark.routes(source="mysql", target="mysql postgresql sqlite")
def test_a_reference_to_columns_that_are_not_unique_is_carried_or_listed(migrate, source, target):
    source.execute("CREATE TABLE p (n int, KEY (n))", "INSERT INTO p VALUES (1), (1)")
    if not source.accepts("CREATE TABLE c (n int, CONSTRAINT loose FOREIGN KEY (n) REFERENCES p (n))"):
        pytest.skip("this server wants a unique parent")
    listed = migrate("copy", source, target, "--json").not_carried
    assert ("loose" in listed) == (target.engine != "mysql")
    target.execute("INSERT INTO c VALUES (1)")


@pytest.mark.routes(source="postgresql sqlite", target="postgresql sqlite")
def test_a_deferred_key_stays_deferred(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, next int REFERENCES t DEFERRABLE INITIALLY DEFERRED)")
    migrate("copy", source, target, "--strict")
    target.execute("BEGIN", "INSERT INTO t VALUES (1, 2)", "INSERT INTO t VALUES (2, 1)", "COMMIT")
    assert not target.accepts("INSERT INTO t VALUES (3, 4)")


@pytest.mark.routes(source="postgresql sqlite", target="mysql")
def test_mysql_s_limits_on_keys_and_rows_are_solved_in_the_plan(migrate, source, target):
    many = ", ".join(f"c{n} varchar(60)" for n in range(300))
    source.execute("CREATE TABLE t (k text PRIMARY KEY, a varchar(9000), b varchar(9000), c text, d <blob>)",
                   "CREATE INDEX by_a ON t (a, b)", "CREATE INDEX by_c ON t (c, d)", f"CREATE TABLE wide ({many})",
                   "CREATE TABLE pair (a varchar(700), b varchar(700), PRIMARY KEY (a, b))",
                   "CREATE TABLE unique_text (u text UNIQUE)", "CREATE TABLE long_key (k text PRIMARY KEY)")
    source.insert("t", [("k", "a" * 9000, "b" * 9000, "c", b"d")])
    source.insert("wide", [("😀" * 20,) * 300])
    source.insert("pair", [("a", "b")])
    for table in ("unique_text", "long_key"):
        source.insert(table, [("x" * 2000 + "1",), ("x" * 2000 + "2",)])
    listed = migrate("copy", source, target, "--json", "--verify").not_carried
    assert_same_tables(source, target)
    assert (target.primary_key("t"), target.primary_key("pair")) == (["k"], ["a", "b"])
    assert Index(("a", "b"), False) in target.indexes("t")
    for table in ("unique_text", "long_key"):
        assert table in listed or not target.accepts(f"INSERT INTO {table} SELECT * FROM {table} LIMIT 1")


@pytest.mark.routes(source="mysql", target="postgresql")
def test_a_foreign_key_between_enums_arrives(migrate, source, target):
    source.execute("CREATE TABLE p (e enum('x','y') PRIMARY KEY)", "INSERT INTO p VALUES ('x')",
                   "CREATE TABLE c (e enum('x','y'), FOREIGN KEY (e) REFERENCES p (e))", "INSERT INTO c VALUES ('x')")
    migrate("copy", source, target, "--strict")
    assert_same_database(source, target)


@pytest.mark.routes(source="sqlite")
def test_sqlite_s_loose_references_are_linked_or_listed(migrate, source, target):
    source.execute("CREATE TABLE numbered (id INTEGER PRIMARY KEY)", "INSERT INTO numbered VALUES (1)",
                   "CREATE TABLE worded (id TEXT PRIMARY KEY)", "INSERT INTO worded VALUES ('1'), ('a')",
                   "CREATE TABLE c (n NUMERIC REFERENCES numbered, w INTEGER REFERENCES worded)",
                   "INSERT INTO c VALUES (1, 1)", "CREATE TABLE astray (a REFERENCES absent, b REFERENCES c)")
    assert migrate("copy", source, target, "--json").not_carried.split() == ["astray", "astray"]
    assert len(target.foreign_keys("c")) == 2
    assert_same_tables(source, target)


@pytest.mark.routes(source="sqlite", target="postgresql")
def test_an_index_of_values_too_long_for_a_b_tree_still_finds_them(migrate, source, target):
    source.execute("CREATE TABLE t (body text)", "CREATE INDEX by_body ON t (body)",
                   "INSERT INTO t VALUES (hex(randomblob(9000)))")
    migrate("copy", source, target, "--strict")
    assert "USING hash" in target.value("SELECT indexdef FROM pg_indexes WHERE indexname = 'by_body'")


@pytest.mark.routes(source="postgresql", target="postgresql")
def test_a_type_with_the_name_of_a_column_stays_a_type(migrate, source, target):
    source.execute("CREATE SCHEMA app", "CREATE TYPE app.status AS ENUM ('new', 'done')",
                   "CREATE TABLE t (n int, status app.status)", "CREATE INDEX ON t (n) WHERE status = 'new'")
    migrate("copy", source, target, "--strict")
    assert_same_database(source, target)


@pytest.mark.routes(source="postgresql", target="mysql")
def test_a_foreign_key_between_unlike_numbers_goes_on_matching(migrate, source, target):
    source.execute("CREATE TABLE p (n numeric PRIMARY KEY)", "INSERT INTO p VALUES (1), (2), (1e40)",
                   "CREATE TABLE c (n numeric REFERENCES p, m int REFERENCES p)", "INSERT INTO c VALUES (1, 1)")
    migrate("copy", source, target, "--strict")
    assert verdicts(target, "c", ["2, 2", "3, 2", "2, 3"]) == [True, False, False]


@pytest.mark.routes(source="sqlite", target="mysql")
def test_a_refused_key_is_listed_though_another_of_its_table_is_not(migrate, source, target):
    source.execute("CREATE TABLE p (id INTEGER PRIMARY KEY)", "INSERT INTO p VALUES (1)",
                   "CREATE TABLE c (odd TEXT REFERENCES p, fine INTEGER REFERENCES p)", "INSERT INTO c VALUES (1, 1)",
                   "CREATE TABLE d (fine INTEGER REFERENCES p)")
    assert "odd" in migrate("copy", source, target, "--json").not_carried
    assert [key.columns for key in target.foreign_keys("c")] == [("fine",)]


@pytest.mark.routes(source="postgresql sqlite", target="mysql")
def test_a_unique_index_that_only_leaves_out_nulls_becomes_a_whole_one(migrate, source, target):
    source.execute("CREATE TABLE t (a int, b int, c int)",
                   "CREATE UNIQUE INDEX known ON t (a, b) WHERE a IS NOT NULL AND b IS NOT NULL",
                   "CREATE UNIQUE INDEX other ON t (a) WHERE c IS NOT NULL")
    assert [entry["name"] for entry in migrate("copy", source, target, "--json").json["not_carried"]] == ["t.other"]
    target.execute("INSERT INTO t (a, b) VALUES (1, NULL), (1, NULL), (1, 2)")
    assert not target.accepts("INSERT INTO t (a, b) VALUES (1, 2)")


@pytest.mark.routes(source="sqlite", target="mysql postgresql")
def test_keys_on_long_or_unordered_values_are_kept(migrate, source, target):
    source.execute("CREATE TABLE page (url text UNIQUE, doc json)", "CREATE INDEX by_doc ON page (doc)",
                   "INSERT INTO page VALUES (hex(randomblob(4000)), '[]')",
                   "CREATE TABLE cookie (host text, path text, name text, PRIMARY KEY (host, path, name))",
                   "INSERT INTO cookie VALUES ('a', hex(randomblob(300)), 'b')")
    omitted = migrate("copy", source, target, "--json").json["not_carried"]
    assert target.primary_key("cookie") == ["host", "path", "name"]
    assert target.dialect == "mysql" or not omitted and not target.accepts("INSERT INTO page SELECT * FROM page")


@pytest.mark.routes(source="sqlite", target="sqlite")
def test_a_null_in_a_primary_key_goes_into_a_table_that_takes_it(migrate, source, target):
    source.execute("CREATE TABLE t (id text PRIMARY KEY)", "INSERT INTO t VALUES (NULL), ('a')")
    migrate("copy", source, target, "--schema-only")
    migrate("copy", source, target, "--data-only", "--verify")
    assert target.count("t") == 2


@pytest.mark.routes(source="mysql", target="mysql")
def test_a_full_text_index_comes_back_from_files(migrate, source, target):
    source.execute("CREATE TABLE t (body text, FULLTEXT (body))", "INSERT INTO t VALUES ('some words')")
    migrate("copy", source, "csv:export")
    migrate("copy", "csv:export", target, "--strict")
    assert target.values("SELECT body FROM t WHERE MATCH (body) AGAINST ('words')") == ["some words"]
