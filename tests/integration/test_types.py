"""Every built-in type, at its extremes, on every route."""
import datetime
import math
import random
import struct
from decimal import Decimal

import pytest

from support import extremes
from support.proxy import Proxy
from support.values import Geometry, assert_same_rows, assert_same_tables


def test_every_type_arrives_unchanged(migrate, source, target):
    extremes.create(source)
    migrate("copy", source, target, "--verify", env={"TZ": "Pacific/Chatham"})
    assert_same_tables(source, target)


@pytest.mark.routes(target="mysql")
def test_every_type_arrives_unchanged_through_inserts(migrate, source, target):
    extremes.create(source)
    with target.server.changed(local_infile=0):
        migrate("copy", source, target)
    assert_same_tables(source, target)


@pytest.mark.routes(target="mysql postgresql")
def test_every_type_arrives_unchanged_in_a_distant_target(migrate, source, target):
    extremes.create(source)
    requests = []
    with Proxy(target.server, round_trip_seconds=0.003) as proxy:
        proxy.watch(lambda number, data, link: requests.append(data))
        migrate("copy", source, target.url_with(port=proxy.port), "--jobs", 2)
    assert_same_tables(source, target)
    assert not any(b"SAVEPOINT piece" in request for request in requests)
    assert sum(b"FROM STDIN" in request or b"LOAD DATA" in request for request in requests) < len(source.tables()) / 2
    for action in "truncate", "upsert":
        with Proxy(target.server, round_trip_seconds=0.003) as proxy:
            migrate("copy", source, target.url_with(port=proxy.port), "--jobs", 2, "--if-exists", action)
        assert_same_tables(source, target)


@pytest.mark.routes(source="mysql", target="sqlite")
def test_floats_of_any_bits_are_exact_in_tables_that_are_read_together(migrate, source, target):
    chance = random.Random(1)

    def any_number(form):
        number = struct.unpack(form, chance.randbytes(struct.calcsize(form)))[0]
        return number if math.isfinite(number) else 0.0

    rows = [(n, any_number("d") * 10.0 ** -(n % 9), any_number("f"), chance.uniform(-1, 1) * 10.0 ** (n % 44 - 22))
            for n in range(2000)]
    for table in "abc":
        source.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, d double, f float, e double)",
                       f"INSERT INTO {table} VALUES " + ", ".join("(%d, %.17e, %.17e, %.17e)" % row for row in rows))
    script = migrate.write("hook.lua", """return { schema = function(schema)
      table.insert(schema.tables[2].columns, { name = "again", cast = "REAL", value = "f" })
    end }""")
    migrate("copy", source, target, "--jobs", 1, "--script", script)
    for table in "abc":
        assert target.rows(f"SELECT id, d, f, e FROM {table} ORDER BY id") == rows
    assert target.values("SELECT again FROM b ORDER BY id") == [row[2] for row in rows]


@pytest.mark.routes(source="postgresql", like=True)
def test_no_type_is_changed_by_a_neighbour_that_travels_as_text(migrate, source, target):
    source.execute(*(f"ALTER TABLE {table} ADD neighbour xml" for table in extremes.create(source)))
    migrate("copy", source, target)
    assert_same_tables(source, target)


@pytest.mark.routes(source="mysql postgresql", like=True)
def test_like_engines_keep_each_declared_type(migrate, source, target):
    tables = extremes.create(source)
    migrate("copy", source, target, "--schema-only", "--strict")
    assert [target.columns(table) for table in tables] == [source.columns(table) for table in tables]


@pytest.mark.routes(source="mysql", target="postgresql")
def test_mysql_types_become_their_natural_counterparts(migrate, source, target):
    expected = {"tinyint(1)": "smallint", "int unsigned": "bigint", "bigint unsigned": "numeric(20,0)",
                "bit(1)": "boolean", "char(20)": "character varying(20)", "decimal(9,3)": "numeric(9,3)",
                "float": "real", "datetime(3)": "timestamp(3) without time zone", "mediumblob": "bytea",
                "timestamp(3) NULL": "timestamp(3) with time zone", "time(3)": "time(3) without time zone",
                "json": "json" if source.dialect == "mariadb" else "jsonb", "longtext": "text"}
    source.execute(f"CREATE TABLE t ({', '.join(f'c{n} {kind}' for n, kind in enumerate(expected))})",
                   "CREATE TABLE e (v enum('z','a,b','m'))")
    migrate("copy", source, target)
    assert [column.type for column in target.columns("t")] == list(expected.values())
    assert target.values(f"SELECT unnest(enum_range(NULL::{target.column('e', 'v').type}))::text") == [
        "z", "a,b", "m"]


@pytest.mark.routes(source="mysql")
def test_the_blank_value_of_an_enum_arrives_blank(migrate, source, target):
    source.execute("CREATE TABLE t (e enum('a,b',' c') NOT NULL)", "INSERT IGNORE INTO t VALUES ('zz'), (' c')")
    migrate("copy", source, target, "--verify")
    assert_same_rows([("",), (" c",)], target.table_rows("t"))


@pytest.mark.routes(source="mysql")
def test_the_zero_date_means_no_date_on_other_engines(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, d date NOT NULL DEFAULT '0000-00-00', m datetime NOT NULL, "
                   "s timestamp NOT NULL DEFAULT 0, sound date NOT NULL)",
                   "INSERT INTO t VALUES (1, '0000-00-00', 0, 0, '0001-01-01')")
    result = migrate("copy", source, target, "--verify")
    assert not target.column("t", "sound").nullable
    if target.engine == "mysql":
        assert_same_tables(source, target)
    else:
        assert_same_rows([(1, None, None, None, datetime.date(1, 1, 1))], target.table_rows("t"))
        result.says("zero")


@pytest.mark.routes(source="mysql", target="mysql")
def test_mysql_keeps_its_own_improper_dates(migrate, source, target):
    source.execute("CREATE TABLE t (d date PRIMARY KEY, m datetime(3))",
                   "SET sql_mode = 'ANSI_QUOTES,ALLOW_INVALID_DATES'",
                   "INSERT INTO t VALUES ('0000-00-00', 0), ('2020-00-15', '2020-01-00 01:02:03.4'), "
                   "('2021-02-30', '2021-02-31 00:00:00'), ('0001-01-01', NULL)")
    migrate("copy", source, target, "--verify", "--page-rows", 1)
    assert_same_tables(source, target)


@pytest.mark.routes(source="mysql", target="postgresql")
def test_mislabelled_text_is_read_in_the_charset_that_the_user_names(migrate, source, target):
    source.execute("CREATE TABLE t (wrong text CHARSET latin1, plain text CHARSET latin1)",
                   f"INSERT INTO t VALUES (x'{'é😀'.encode().hex()}', x'80')")
    migrate("copy", source, target, "--charset", "t.wrong=utf8mb4", "--verify")
    assert target.table_rows("t") == [("é😀", "€")]


@pytest.mark.routes(source="sqlite", target="mysql postgresql")
def test_sqlite_columns_are_typed_by_all_that_they_hold(migrate, source, target):
    source.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, d datetime, n int, r int, b text, day date, big real)")
    rows = [(n, 1700000000000, n, n, "x", "2024-01-01", 0.5) for n in range(2000)]
    source.insert("t", rows + [(2000, 1, "abc", 0.25, b"\xff\0", "2024-01-01 10:00:00", 1.0)])
    migrate("copy", source, target, "--verify")
    first, last = (row for row in sorted(target.table_rows("t")) if row[0] in (7, 2000))
    assert (first[1], first[2], Decimal(first[3]), first[4]) == (1700000000000, "7", 7, b"x")
    assert (last[2], Decimal(last[3]), last[4]) == ("abc", Decimal("0.25"), b"\xff\0")
    assert str(last[5]) == "2024-01-01 10:00:00"


@pytest.mark.routes(source="sqlite", target="mysql postgresql")
def test_booleans_that_sqlite_holds_as_letters_arrive_as_booleans(migrate, source, target):
    source.execute("CREATE TABLE t (b boolean)", "INSERT INTO t VALUES ('t'), ('f'), (1), (NULL)")
    migrate("copy", source, target, "--verify")
    assert_same_rows([(True,), (False,), (True,), (None,)], target.table_rows("t"))


@pytest.mark.routes(source="sqlite", target="sqlite")
def test_sqlite_keeps_the_type_of_each_value(migrate, source, target):
    values = [1, 1.0, "1", b"1", None, "", b"", 2 ** 63 - 1, float("inf"), "a\0b", "2024-01-01T10:00:00Z"]
    source.execute("CREATE TABLE t (a, b int, c datetime, d text, e decimal(5,2), f boolean)")
    source.insert("t", [(value,) * 6 for value in values])
    migrate("copy", source, target, "--verify")
    assert target.contents() == source.contents()


@pytest.mark.routes(source="sqlite", target="mysql postgresql")
def test_a_number_is_a_time_only_in_the_unit_that_the_user_states(migrate, source, target):
    source.execute("CREATE TABLE t (s datetime, ms datetime, us int)",
                   "INSERT INTO t VALUES (1700000000, 1700000000123, -1), (NULL, NULL, NULL)")
    migrate("copy", source, target, "--epoch", "t.s=s", "--epoch", "t.ms=ms", "--epoch", "t.us=us", "--verify")
    moment = datetime.datetime(2023, 11, 14, 22, 13, 20)
    assert_same_rows([(moment, moment.replace(microsecond=123000), datetime.datetime(1969, 12, 31, 23, 59, 59, 999999)),
                      (None, None, None)], target.table_rows("t"))


@pytest.mark.routes(source="postgresql")
def test_a_zero_keeps_its_sign_where_the_target_has_a_negative_zero(migrate, source, target):
    source.execute("CREATE TABLE t (f float8)", "INSERT INTO t VALUES ('-0')")
    migrate("copy", source, target, "--verify")
    assert_same_rows([(0.0 if target.dialect in ("mariadb", "sqlite") else -0.0,)], target.table_rows("t"))


@pytest.mark.routes(source="postgresql", target="mysql sqlite")
def test_the_plan_names_a_type_that_travels_as_text(migrate, source, target):
    source.execute("CREATE TABLE t (span int4range)")
    migrate("plan", source, target).says("int4range")


def enable_postgis(database):
    if not database.accepts("CREATE EXTENSION postgis"):
        pytest.skip("this PostgreSQL has no PostGIS")


@pytest.mark.routes(source="mysql", target="postgresql")
def test_geometry_becomes_postgis_geometry_where_the_target_has_it(migrate, source, target):
    enable_postgis(target)
    source.execute("CREATE TABLE t (p point NOT NULL, SPATIAL INDEX (p))",
                   "INSERT INTO t VALUES (ST_GeomFromText('POINT(10 20)', 4326))")
    migrate("copy", source, target, "--verify")
    assert_same_tables(source, target)
    # MySQL reads this SRID's text as latitude first; MariaDB and PostGIS read longitude first.
    longitude = 10 if source.dialect == "mariadb" else 20
    assert target.rows("SELECT ST_SRID(p), ST_X(p) FROM t") == [(4326, longitude)]


@pytest.mark.routes(source="postgresql")
def test_postgis_geometry_keeps_its_srid(migrate, source, target):
    enable_postgis(source)
    source.execute("CREATE TABLE t (p geometry(Point, 4326), g geometry, earth geography)",
                   "INSERT INTO t VALUES ('SRID=4326;POINT(10 20)', 'LINESTRING(0 0,1 2)', 'POINT(30 40)')")
    migrate("copy", source, target, "--verify")
    assert_same_tables(source, target)
    assert isinstance(source.table_rows("t")[0][0], Geometry)


@pytest.mark.routes(source="postgresql", target="postgresql sqlite")
def test_a_database_s_own_formats_and_encoding_do_not_matter(migrate, source, target):
    source.drop()
    source.server.administer(
        f"CREATE DATABASE {source.name} TEMPLATE template0 ENCODING 'WIN1252' LOCALE 'C'",
        *(f"ALTER DATABASE {source.name} SET {setting}" for setting in (
            "datestyle = 'SQL, DMY'", "intervalstyle = sql_standard", "extra_float_digits = -3",
            "bytea_output = escape", "standard_conforming_strings = off", "search_path = nowhere, public")))
    source.execute("SET extra_float_digits = 1", "SET bytea_output = hex", "SET standard_conforming_strings = on",
                   r"""CREATE TABLE "€" (t text DEFAULT 'a\b', d date[], i interval, f float8[], b bytea[])""",
                   r"""INSERT INTO "€" VALUES ('€é', '{2024-02-01}', '-1 day +02:00', '{0.30000000000000004}',
                                               ARRAY['\x00'::bytea])""")
    migrate("copy", source, target)
    assert_same_tables(source, target)


@pytest.mark.routes(source="mysql", target="mysql postgresql")
def test_a_mysql_server_s_own_modes_do_not_matter(migrate, source, target):
    source.execute(r"CREATE TABLE t (k varchar(9) PRIMARY KEY, c char(9) DEFAULT 'a\\b')",
                   r"INSERT INTO t VALUES ('a\\', 'x'), ('b''', ''), ('c', NULL), ('d', 'y')")
    modes = "ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH,NO_ZERO_DATE"
    with source.server.changed(sql_mode=modes + (",EMPTY_STRING_IS_NULL" if source.dialect == "mariadb" else ""),
                               sql_select_limit=1, autocommit=0, sql_safe_updates=1):
        migrate("copy", source, target, "--page-rows", 1)
    for database in (source, target):
        database.execute("INSERT INTO t (k) VALUES ('e')")
    assert_same_tables(source, target)
