"""`plan`: the script that a person reviews, and may run in place of the copy's own DDL."""
import pytest

from support import shop
from support.structure import assert_same_structure


def test_a_script_and_then_the_data_are_a_whole_migration(migrate, source, target):
    shop.create(source)
    source.execute("CREATE VIEW big_spender AS SELECT name FROM customer WHERE credit > 9",
                   'CREATE TABLE "semi;colon" ("it\'s" varchar(20) DEFAULT \'a;\n-- b\')')
    script = migrate("plan", source, target).stdout
    assert target.tables() == []
    target.run_script(script)
    assert_same_structure(source, target)
    migrate("copy", source, target, "--data-only")
    shop.assert_copied(source, target)
    assert target.count("big_spender") == source.count("big_spender") > 0


@pytest.mark.routes(ring=True)
def test_a_plan_needs_no_target_server(migrate, source, target):
    shop.create(source)
    target.run_script(migrate("plan", source, "--dialect", target.dialect).stdout)
    assert target.tables() == shop.TABLES
    assert_same_structure(source, target)


@pytest.mark.routes(ring=True)
def test_a_dry_run_prints_the_same_plan_and_writes_nothing(migrate, source, target):
    shop.create(source)
    script = migrate("plan", source, target).stdout
    assert script.count("CREATE TABLE") == len(shop.TABLES)
    assert migrate("copy", source, target, "--dry-run").stdout == script
    assert target.tables() == []
    assert list(migrate.cwd.iterdir()) == []


@pytest.mark.routes(source="sqlite")
def test_planning_does_not_create_a_sqlite_file(migrate, source):
    shop.create(source)
    migrate("plan", source, "sqlite:new.db").says("CREATE TABLE")
    assert list(migrate.cwd.iterdir()) == []


@pytest.mark.routes(source="sqlite")
def test_source_text_in_a_comment_cannot_become_a_statement(migrate, source, target):
    source.execute('CREATE TABLE "t\nCREATE TABLE escaped (n int); --" (n int)', "CREATE TABLE u (n int)",
                   'CREATE TRIGGER "x\rCREATE TABLE escaped (n int); --" AFTER INSERT ON u '
                   "BEGIN SELECT '*/\nCREATE TABLE escaped (n int); --'; END")
    target.run_script(migrate("plan", source, target).stdout)
    assert target.tables() == source.tables()


@pytest.mark.routes(ring=True)
def test_schema_only_and_then_data_only(migrate, source, target):
    shop.create(source)
    migrate("copy", source, target, "--schema-only")
    assert_same_structure(source, target)
    assert target.contents() == dict.fromkeys(shop.TABLES, {})
    migrate("copy", source, target, "--data-only")
    shop.assert_copied(source, target)


@pytest.mark.routes(source="mysql", unlike=True)
def test_tables_that_are_made_ahead_take_the_rare_values(migrate, source, target):
    source.execute("CREATE TABLE t (id bigint unsigned AUTO_INCREMENT PRIMARY KEY, at datetime NOT NULL, span time)",
                   "INSERT INTO t VALUES (1, '0000-00-00', '-30:00')")
    migrate("copy", source, target, "--schema-only")
    migrate("copy", source, target, "--data-only", "--verify")
    assert target.values("SELECT at FROM t") == [None]


@pytest.mark.routes(source="mysql", unlike=True)
def test_a_key_with_a_zero_date_becomes_a_unique_index(migrate, source, target):
    for table, day in ("zero", "0000-00-00"), ("dated", "2020-01-01"):
        source.execute(f"CREATE TABLE {table} (d date DEFAULT '0000-00-00', n int, PRIMARY KEY (d, n))",
                       f"INSERT INTO {table} VALUES ('{day}', 1)")
    migrate("copy", source, target, "--strict", "--verify").says("unique index: zero")
    assert target.indexes("zero") == [(("d", "n"), True)] and target.primary_key("dated") == ["d", "n"]


@pytest.mark.routes(source="postgresql", target="postgresql")
def test_a_schema_that_has_only_partitions_is_created(migrate, source, target):
    source.execute("CREATE SCHEMA parts", "CREATE TABLE t (a int) PARTITION BY LIST (a)",
                   "CREATE TABLE parts.one PARTITION OF t DEFAULT", "INSERT INTO t VALUES (1)")
    migrate("copy", source, target)
    assert target.values("SELECT a FROM parts.one") == [1]


@pytest.mark.routes(source="sqlite", target="postgresql")
def test_a_sqlite_constraint_keeps_its_collation_and_its_conflict_clause_is_listed(migrate, source, target):
    source.execute("CREATE TABLE t (a text, b int UNIQUE ON CONFLICT REPLACE, UNIQUE (a COLLATE NOCASE))",
                   "INSERT INTO t VALUES ('A', 1)")
    assert [entry["kind"] for entry in migrate("copy", source, target, "--json").json["not_carried"]] \
        == ["conflict clause"]
    assert not target.accepts("INSERT INTO t VALUES ('a', 2)")
