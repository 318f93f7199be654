"""What surrounds the tables: rights, owners, comments on their parts, and columns that hold their rows."""
import pytest

from support.values import assert_same_tables

within_postgresql = pytest.mark.routes(source="postgresql", target="postgresql")


def listed(result):
    return sorted((entry["kind"], entry["name"]) for entry in result.json["not_carried"])


@pytest.mark.routes(source="mysql postgresql", target="sqlite")
def test_rights_are_listed_once_for_each_account(migrate, source, target):
    clerk = f"clerk_{source.name}"
    source.execute("CREATE TABLE t (a int, b int)", "CREATE TABLE u (a int)", "CREATE TABLE free (a int)",
                   f"CREATE USER {clerk}", f"GRANT SELECT, UPDATE (b) ON t TO {clerk}", f"GRANT DELETE ON u TO {clerk}")
    assert listed(migrate("plan", source, target, "--table", "free", "--json")) == []
    assert listed(migrate("plan", source.reader_url("free"), target, "--table", "free", "--json")) == []
    ((kind, name),) = listed(migrate("copy", source, target, "--exclude", "free", "--strict", "--json"))
    assert kind == "privileges" and clerk in name
    source.execute(f"REVOKE SELECT, UPDATE (b) ON t FROM {clerk}", f"REVOKE DELETE ON u FROM {clerk}")
    source.run_script(migrate.todo())
    assert source.rows(f"""SELECT table_name, column_name FROM information_schema.column_privileges
                           WHERE grantee LIKE '%{clerk}%' AND privilege_type = 'UPDATE'""") == [("t", "b")]


@within_postgresql
def test_owners_are_listed_if_they_differ_and_so_is_a_closed_routine(migrate, source, target):
    owner = f"owner_{source.name}"
    source.execute(f"CREATE ROLE {owner}", "CREATE TABLE t (a int)", f"ALTER TABLE t OWNER TO {owner}",
                   "CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'SELECT 1'")
    assert listed(migrate("plan", source, target, "--json")) == []
    source.execute("CREATE TABLE u (a int)", "REVOKE EXECUTE ON FUNCTION f FROM PUBLIC")
    entries = listed(migrate("copy", source, target, "--json"))
    assert ("ownership", f"of {owner}") in entries and ("privileges", "of PUBLIC") in entries
    assert f"ALTER TABLE public.t OWNER TO {owner};" in migrate.todo()
    assert "REVOKE EXECUTE ON ROUTINE public.f() FROM PUBLIC;" in migrate.todo()


@pytest.mark.routes(source="postgresql", target="postgresql sqlite")
def test_comments_on_parts_are_carried_or_listed(migrate, source, target):
    source.execute("CREATE TABLE t (a int CONSTRAINT positive CHECK (a > 0))", "CREATE INDEX by_a ON t (a)",
                   "CREATE DOMAIN code AS text", "CREATE FUNCTION f(int) RETURNS int LANGUAGE sql AS 'SELECT 1'",
                   "COMMENT ON INDEX by_a IS 'it''s quick'", "COMMENT ON CONSTRAINT positive ON t IS 'no debts'",
                   "COMMENT ON DOMAIN code IS 'short'", "COMMENT ON FUNCTION f IS 'one'")
    comments = "SELECT description FROM pg_description WHERE objoid >= 16384 ORDER BY 1"
    for policy in ("fail", "replace"):
        entries = listed(migrate("copy", source, target, "--json", "--if-exists", policy))
        if target.engine == "postgresql":
            assert not entries and target.values(comments) == source.values(comments)
        else:
            assert entries == [("comment", "t.by_a"), ("comment", "t.positive"), ("function", "f")]


@pytest.fixture
def nested(source):
    source.execute('CREATE TABLE "Zone" (id int, name text)', 'CREATE TABLE map (home "Zone", others "Zone"[])',
                   "CREATE TABLE atlas (id int, page map)", """INSERT INTO "Zone" VALUES (1, 'a, "b"')""",
                   'INSERT INTO map SELECT z, ARRAY[z, NULL] FROM "Zone" z', "INSERT INTO atlas SELECT 1, m FROM map m")


@within_postgresql
def test_a_table_comes_before_those_that_hold_its_rows(migrate, source, target, nested):
    target.run_script(migrate("plan", source, target).stdout)
    migrate("copy", source, target, "--data-only", "--verify")
    assert_same_tables(source, target)
    migrate("copy", source, target, "--target-schema", "other", "--names", "lower", "--jobs", 3, "--verify")
    assert target.rows("SELECT (page).home.name, pg_typeof((page).others)::text FROM other.atlas") \
        == [('a, "b"', "other.zone[]")]


@within_postgresql
def test_a_row_type_that_would_be_missing_is_refused_with_a_way_out(migrate, source, target, nested):
    migrate("copy", source, target, "--table", "atlas", status=2).says("atlas.page", "map", "select that too")
    assert target.tables() == []
    migrate("copy", source, target, "--exclude", "atlas")
    migrate("copy", source, target, "--table", "atlas")
    migrate("copy", source, target, "--if-exists", "replace", status=2).says("replaced", "truncate")
    migrate("copy", source, target, "--if-exists", "truncate")
    assert_same_tables(source, target)
    migrate("copy", source, target, "--table", "atlas", "--if-exists", "replace", "--cast", "atlas.page=text")
    assert target.values("SELECT page FROM atlas") == source.values("SELECT page::text FROM atlas")


@pytest.fixture
def wrapped(source):
    source.execute("CREATE TABLE zone (id int, name text)", "CREATE TYPE stay AS (nights int)",
                   "CREATE FUNCTION named(zone) RETURNS bool LANGUAGE sql AS 'SELECT $1.name IS NOT NULL'",
                   "CREATE DOMAIN home AS zone CHECK (VALUE IS NULL OR named(VALUE))",
                   "ALTER TYPE stay ADD ATTRIBUTE places home[]", "CREATE TYPE unused AS (place zone)",
                   "CREATE FUNCTION nights(stay) RETURNS int LANGUAGE sql AS 'SELECT $1.nights'",
                   "CREATE TABLE guest (id int, home home, stays stay[])", "CREATE TABLE booking (stay stay)",
                   """INSERT INTO zone VALUES (1, 'a, "b"')""",
                   "INSERT INTO guest SELECT 1, z, ARRAY[(2, ARRAY[z::home])::stay] FROM zone z",
                   "INSERT INTO booking SELECT stays[1] FROM guest")


@within_postgresql
def test_a_type_that_holds_rows_comes_between_the_tables(migrate, source, target, wrapped):
    stopping = migrate.write("stop.lua", "return { after = 'SELECT 1 / 0' }")
    migrate("copy", source, target, "--script", stopping, status=1)
    assert listed(migrate("copy", source, target, "--restart", "--verify", "--json")) == []
    assert_same_tables(source, target)
    assert target.rows("SELECT nights(stay), NULL::unused FROM booking") == [(2, None)]
    assert not target.accepts("INSERT INTO guest (home) VALUES ('(1,)')")
    assert listed(migrate("copy", source, target, "--table", "guest", "--if-exists", "replace", "--json")) == []


@within_postgresql
def test_a_type_whose_rows_would_be_missing_is_refused_with_a_way_out(migrate, source, target, wrapped):
    migrate("copy", source, target, "--table", "booking", status=2).says("booking.stay", "zone", "select that too")
    migrate("copy", source, target, "--target-schema", "other", status=2).says("moved", "--cast")
    assert target.tables() == []
    migrate("copy", source, target, "--table", "booking", "--cast", "booking.stay=text")
    assert target.values("SELECT stay FROM booking") == source.values("SELECT stay::text FROM booking")


@within_postgresql
def test_a_routine_between_two_views_is_replaced_with_them(migrate, source, target):
    source.execute("CREATE TABLE t (a int)", "INSERT INTO t VALUES (1)", "CREATE VIEW under AS SELECT a FROM t",
                   "CREATE FUNCTION listing() RETURNS SETOF under LANGUAGE sql AS 'SELECT * FROM under'",
                   "CREATE VIEW above AS SELECT a FROM listing()")
    target.run_script(migrate("plan", source, target).stdout)
    assert listed(migrate("copy", source, target, "--json", "--if-exists", "replace")) == []
    assert target.values("SELECT a FROM above") == [1]


@within_postgresql
def test_a_type_that_draws_on_a_tables_sequence_does_not_hold_its_rows(migrate, source, target):
    source.execute("CREATE TABLE t (id serial)", "CREATE DOMAIN ticket AS int DEFAULT nextval('t_id_seq')",
                   "CREATE TABLE queue (ticket ticket)")
    migrate("copy", source, target, "--table", "queue", "--strict")
    assert target.values("INSERT INTO queue DEFAULT VALUES RETURNING ticket") == [1]
