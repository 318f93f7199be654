"""The lesser attributes of tables and other objects are carried or listed."""
import pytest

from support import mysql, postgresql, server

POSTGRESQL = """
CREATE SCHEMA app; COMMENT ON SCHEMA app IS 'the app';
CREATE TYPE older AS (a int); CREATE TYPE mood AS ENUM ('a'); ALTER TYPE older ADD ATTRIBUTE m mood;
CREATE TYPE pair AS (a text COLLATE "C", b int); COMMENT ON COLUMN pair.a IS 'first';
CREATE DOMAIN size AS int; CREATE FUNCTION ok(int) RETURNS bool LANGUAGE sql IMMUTABLE AS 'SELECT $1 > 0';
ALTER DOMAIN size ADD CONSTRAINT positive CHECK (ok(VALUE)); COMMENT ON CONSTRAINT positive ON DOMAIN size IS 'no 0';
ALTER DOMAIN size ADD CONSTRAINT small CHECK (VALUE < 100) NOT VALID;
CREATE TYPE span AS RANGE (SUBTYPE = text, COLLATION = "C", SUBTYPE_OPCLASS = text_pattern_ops,
    MULTIRANGE_TYPE_NAME = spans);
CREATE COLLATION mixed (LC_COLLATE = 'C', LC_CTYPE = 'POSIX');
CREATE EXTENSION pg_trgm;
CREATE TABLE app.t (id int GENERATED ALWAYS AS IDENTITY (CACHE 20) PRIMARY KEY, s serial, body text COMPRESSION pglz,
    n int NOT NULL, z size, o older, u int UNIQUE DEFERRABLE) WITH (fillfactor = 70, toast.autovacuum_enabled = false);
ALTER TABLE app.t ALTER body SET STORAGE EXTERNAL, ALTER n SET STATISTICS 500, ALTER n SET (n_distinct = 5);
CREATE UNIQUE INDEX by_n ON app.t (n); ALTER TABLE app.t CLUSTER ON by_n, REPLICA IDENTITY USING INDEX by_n;
CREATE INDEX by_body ON app.t USING gist (body gist_trgm_ops (siglen = 32));
COMMENT ON SEQUENCE app.t_s_seq IS 'serial'; CREATE UNLOGGED SEQUENCE free; COMMENT ON SEQUENCE free IS 'free';
CREATE TABLE typed OF pair; ALTER TABLE typed REPLICA IDENTITY NOTHING, FORCE ROW LEVEL SECURITY;
CREATE RULE kept AS ON DELETE TO typed DO INSTEAD NOTHING; ALTER TABLE typed DISABLE RULE kept;
CREATE TABLE whole (a int, b text) PARTITION BY RANGE (a);
CREATE TABLE low PARTITION OF whole (b DEFAULT 'x' NOT NULL) FOR VALUES FROM (0) TO (10) WITH (fillfactor = 50);
CREATE UNLOGGED TABLE high PARTITION OF whole FOR VALUES FROM (10) TO (20);
COMMENT ON TABLE low IS 'part'; COMMENT ON COLUMN low.a IS 'low a'; COMMENT ON COLUMN high.a IS 'high a';
CREATE VIEW v AS SELECT * FROM typed WHERE b > 0 WITH CHECK OPTION; ALTER VIEW v ALTER b SET DEFAULT 5;
CREATE MATERIALIZED VIEW kept AS SELECT * FROM typed; CREATE UNIQUE INDEX by_b ON kept (b);
CREATE AGGREGATE most(int) (SFUNC = int4larger, STYPE = int, SORTOP = >, PARALLEL = SAFE);
CREATE AGGREGATE total(int) (SFUNC = int4pl, STYPE = int, MSFUNC = int4pl, MINVFUNC = int4mi, MSTYPE = int);
"""


def listed(result):
    return {(entry["kind"], entry["name"]) for entry in result.json["not_carried"]}


def dump(database):
    text = server.run_checked([postgresql.program("pg_dump"), "--schema-only", database.url])
    return sorted(line for line in text.splitlines() if not line.startswith(("--", "\\")))


@pytest.mark.routes(source="postgresql", target="postgresql")
def test_postgresql_dumps_the_same_schema(migrate, source, target):
    source.run_script(POSTGRESQL)
    migrate("copy", source, target, "--strict")
    assert dump(target) == dump(source)


@pytest.mark.routes(source="postgresql", target="postgresql sqlite")
def test_what_postgresql_cannot_pass_on_is_listed(migrate, source, target):
    source.run_script(POSTGRESQL + "CREATE FOREIGN DATA WRAPPER none; CREATE SERVER far FOREIGN DATA WRAPPER none;")
    like = target.engine == "postgresql"
    result = migrate("copy", source, target, "--json", *(["--target-schema", "other"] if like else []))
    assert listed(result) >= {("foreign server", "far"), ("comment", "free"), ("comment", "whole.low.a")}
    assert listed(result) >= ({("settings", "app.t"), ("index", "kept.by_b")} if like else {("view options", "v")})
    assert like or any("deferrable" in note for note in result.json["notes"])


@pytest.mark.routes(source="postgresql", target="mysql")
def test_a_comment_that_mysql_would_alter_is_listed(migrate, source, target):
    source.execute("CREATE TABLE t (a int, b int, c int)", "COMMENT ON COLUMN t.a IS 'é😀'",
                   f"COMMENT ON COLUMN t.b IS '{'é' * 1025}'", f"COMMENT ON COLUMN t.c IS '{'é' * 1024}'")
    assert listed(migrate("copy", source, target, "--json")) == {("comment", "t.a"), ("comment", "t.b")}
    assert "é😀" in migrate.todo()


@pytest.mark.routes(source="mysql", target="mysql")
def test_an_engine_keeps_its_ways_or_is_listed(migrate, source, target):
    source.execute("CREATE TABLE t (site int, n int AUTO_INCREMENT, PRIMARY KEY (site, n)) ENGINE=MyISAM",
                   "INSERT INTO t (site) VALUES (1), (1), (2)", "CREATE TABLE sheet (a int NOT NULL) ENGINE=CSV")
    if mysql.IS_MARIADB:
        source.execute("CREATE TABLE log (a int) ENGINE=MyISAM PARTITION BY HASH (a) PARTITIONS 2")
    assert listed(migrate("copy", source, target, "--json")) == {("engine", "sheet")}
    target.execute("INSERT INTO t (site) VALUES (2)")
    assert target.values("SELECT n FROM t WHERE site = 2") == [1, 2]
    assert not mysql.IS_MARIADB or target.rows("SHOW CREATE TABLE log") == source.rows("SHOW CREATE TABLE log")


@pytest.mark.routes(source="mysql")
def test_the_attributes_of_mysql_are_carried_or_listed(migrate, source, target):
    own = ("COMPRESSED", "PAGE_COMPRESSED=1") if mysql.IS_MARIADB else ("", "COMPRESSION='zlib'")
    source.execute("""CREATE TABLE t (id int, zip int(5) ZEROFILL, secret int INVISIBLE, body text {},
                          PRIMARY KEY (id) COMMENT 'the key', KEY by_zip (zip) COMMENT 'it''s quick', KEY (secret))
                      STATS_PERSISTENT=0 {}""".format(*own),
                   "CREATE TABLE old (a varchar(9)) ENGINE=MyISAM ROW_FORMAT=FIXED PACK_KEYS=1 MAX_ROWS=10",
                   "INSERT INTO t (id, body) VALUES (1, repeat('a', 999))",
                   "CREATE VIEW v AS SELECT id FROM t WHERE id > 0 WITH CHECK OPTION")
    entries = listed(migrate("copy", source, target, "--json", "--verify"))
    if target.engine == "mysql":
        assert not entries
        for table in source.tables():
            assert target.rows(f"SHOW CREATE TABLE {table}") == source.rows(f"SHOW CREATE TABLE {table}")
    else:
        assert entries == {("comment", "t.PRIMARY"), ("comment", "t.by_zip"), ("zero filling", "t.zip"),
                           ("invisibility", "t.secret"), ("view options", "v")}
        assert "it''s quick" in migrate.todo()
