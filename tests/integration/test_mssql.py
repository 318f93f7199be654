"""What is particular to SQL Server. These need MIGRATE_TEST_MSSQL_URL; test_mssql_offline.py does not."""
import datetime
import decimal
import gzip

import pytest

from support import interrupting, shop
from support.database import series
from support.structure import assert_same_database, assert_same_structure
from support.values import assert_same_rows, assert_same_tables
from support.waiting import wait_until
from test_samples import FOLDER, load

from_mssql = pytest.mark.routes(source="mssql", target="mysql postgresql sqlite mssql")
into_mssql = pytest.mark.routes(source="postgresql", target="mssql")
within_mssql = pytest.mark.routes(source="mssql", target="mssql")
needs_samples = pytest.mark.skipif(not FOLDER.is_dir(), reason="needs the samples: set MIGRATE_TEST_SAMPLES")

# Each type with its extremes, and the values that FreeTDS is known to alter.
VALUES = {
    "bit": ["0", "1"],
    "tinyint": ["0", "255"],
    "smallint": ["-32768", "32767"],
    "int": ["-2147483648", "2147483647"],
    "bigint": ["'-9223372036854775808'", "'9223372036854775807'"],
    "decimal(38,10)": ["'-9999999999999999999999999999.9999999999'", "'0.0000000001'"],
    "numeric(10,2)": ["'99999999.99'", "'-0.01'", "0"],
    "money": ["'-922337203685477.5808'", "'922337203685477.5807'", "'12345678901234.5678'"],
    "smallmoney": ["'-214748.3648'", "'0.0001'"],
    "real": ["'16777216'", "'1.1'", "'-3.4e38'"],
    "float": ["'0.30000000000000004'", "'1.7976931348623157e308'", "'-2.3e-308'"],
    "varchar(9)": ["''", "N'€é'", "'a '", "'NULL'"],
    "varchar(max)": ["''", "REPLICATE(CAST('x' AS varchar(max)), 70000)"],
    "nvarchar(9)": ["''", "N'😀中'", "' a '", "'a\\' + CHAR(10) + 'b'", "'?''$(x)'"],
    "nvarchar(max)": ["''", "REPLICATE(CAST(N'é😀' AS nvarchar(max)), 40000)"],
    "nchar(2)": ["N'é中'"],
    "text": ["N'é '"],
    "ntext": ["N'😀 '"],
    "binary(3)": ["0x010000"],
    "varbinary(9)": ["0x", "0x00ff5c00"],
    "varbinary(max)": ["0x", "0x" + "00ff" * 40000],
    "image": ["0x00"],
    "uniqueidentifier": ["'01020304-0506-0708-090a-0b0c0d0e0f10'"],
    "date": ["'0001-01-01'", "'9999-12-31'"],
    "time(6)": ["'00:00:00'", "'23:59:59.999999'"],
    "smalldatetime": ["'1900-01-01T00:00:00'", "'2079-06-06T23:59:00'"],
    "datetime": ["'1753-01-01T00:00:00.003'", "'9999-12-31T23:59:59.997'"],
    "datetime2(6)": ["'0001-01-01T00:00:00.000001'", "'2024-03-10T02:30:00'", "'9999-12-31T23:59:59.999999'"],
    "datetimeoffset(6)": ["'2024-01-01T00:30:00.123456+14:00'", "'2024-06-01T12:00:00-03:30'"],
}


def create_every_type(database, values=VALUES):
    names = {kind: "c_" + "".join(filter(str.isalnum, kind)) for kind in values}
    database.execute(f"CREATE TABLE t (id int PRIMARY KEY, {', '.join(f'{names[k]} {k}' for k in values)})")
    for row in range(1 + max(map(len, values.values()))):
        cells = [texts[row] if row < len(texts) else "NULL" for texts in values.values()]
        database.execute(f"INSERT t VALUES ({row}, {', '.join(cells)})")


def offsets(database):
    return [moment and moment.utcoffset() for moment in database.values("SELECT c_datetimeoffset6 FROM t ORDER BY id")]


@from_mssql
def test_every_type_arrives_and_comes_back(migrate, source, target, new_database):
    create_every_type(source)
    migrate("copy", source, target, "--verify", "--strict")
    assert_same_tables(source, target)
    back = new_database("mssql")
    migrate("copy", target, back, "--verify")
    assert_same_tables(source, back)


@pytest.mark.parametrize("bulk", ["off", "require"])
@within_mssql
def test_bulk_copy_and_inserts_store_the_same(migrate, source, target, bulk):
    # Babelfish stores an empty text, ntext or image from bulk copy as NULL, which the proof notices.
    create_every_type(source, {kind: VALUES[kind] for kind in VALUES if kind not in ("text", "ntext", "image")})
    result = migrate("copy", source, target.url_with(bulk=bulk), status=(0, 1))
    if result.status == 1:
        pytest.skip(result.says("bulk copy failed its proof").stderr.strip())
    assert_same_tables(source, target)
    assert target.columns("t") == source.columns("t")
    assert offsets(target) == offsets(source)


@into_mssql
def test_many_rows_keep_identities_nulls_and_empty_strings(migrate, source, target):
    """There are enough of them for bulk copy, or for INSERTs after it has failed its proof."""
    source.execute("""CREATE TABLE t (id serial PRIMARY KEY, n int DEFAULT 7, s varchar(9) DEFAULT 'x', b bytea,
                      d numeric(10,2))""",
                   f"""INSERT INTO t SELECT 3 * n - 3, NULLIF(n % 3, 0), (ARRAY['', 'é ', NULL])[1 + n % 3],
                       (ARRAY['', '\\x00', NULL]::bytea[])[1 + n % 3], n / 100.0 FROM {series(3000)}""",
                   "SELECT setval('t_id_seq', 20000)")
    migrate("copy", source, target, "--page-rows", 1000)
    assert_same_tables(source, target)
    target.execute("INSERT t (n) VALUES (-1)")
    assert target.rows("SELECT id, s FROM t WHERE n = -1") == [(20001, "x")]


@into_mssql
def test_a_row_that_the_table_refuses_is_found_among_many(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, n int)", "CREATE TABLE u (id int PRIMARY KEY, n int)",
                   f"INSERT INTO t SELECT n, n FROM {series(1200)}", "INSERT INTO u SELECT * FROM t")
    target.execute("CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT t VALUES (700, 0)",
                   "CREATE TABLE u (id int PRIMARY KEY, n int CHECK (n <> 900), added int DEFAULT 5)")
    migrate("copy", source, target, "--if-exists", "append", "--max-rejects", 5, status=3)
    assert len(migrate.rejects()) == 2
    assert target.rows("SELECT COUNT(*), MIN(n) FROM t") == [(1200, 0)]
    assert target.rows("SELECT COUNT(*), COUNT(added) FROM u") == [(1199, 1199)]


@pytest.mark.parametrize("kind, value, cause", [
    ("varchar(9)", "'ж'::text", "code page"), ("nvarchar(2)", "'a😀'::text", "counts as two"),
    ("datetime", "'2024-01-01 00:00:00.001'::timestamp", "rounded"), ("datetime", "'1752-12-31'::timestamp", "range"),
    ("money", "922337203685478::numeric", "range"), ("time", "'24:00'::time", "range"),
])
@into_mssql
def test_a_value_that_would_be_altered_stops_the_copy(migrate, source, target, kind, value, cause):
    source.execute(f"CREATE TABLE t AS SELECT {value} AS v")
    target.execute(f"CREATE TABLE t (v {kind})")
    migrate("copy", source, target, "--data-only", status=1).says(cause)
    assert target.count("t") == 0


@into_mssql
def test_a_column_grows_for_characters_that_count_twice(migrate, source, target):
    source.execute("CREATE TABLE t (full_of_them varchar(2), roomy varchar(9))", "INSERT INTO t VALUES ('😀😀', '😀')")
    migrate("copy", source, target)
    assert_same_tables(source, target)
    assert target.values("SELECT max_length FROM sys.columns WHERE object_id = OBJECT_ID('t') ORDER BY column_id") \
        == [8, 18]


@into_mssql
def test_keys_mean_what_they_meant(migrate, source, target):
    source.execute(
        "CREATE TABLE p (k text PRIMARY KEY, u int UNIQUE, code smallint UNIQUE)",
        """CREATE TABLE c (a varchar(9) REFERENCES p ON DELETE CASCADE, b text REFERENCES p ON DELETE CASCADE,
           code bigint REFERENCES p (code))""",
        "INSERT INTO p VALUES ('a', NULL, 1), ('A', NULL, 2), ('á', 1, 3)", "INSERT INTO c VALUES ('a', 'A', 3)")
    result = migrate("copy", source, target, "--json")
    assert_same_tables(source, target)
    assert ["cascade paths" in item["reason"] for item in result.json["not_carried"]] == [True]
    assert sorted(key.on_delete for key in target.foreign_keys("c")) == ["CASCADE", "NO ACTION", "NO ACTION"]
    assert target.accepts("INSERT p VALUES ('b', NULL, 4)")
    assert not target.accepts("INSERT p VALUES ('c', 1, 5)")


@into_mssql
def test_a_referenced_unique_with_many_nulls_stays_unique(migrate, source, target):
    source.execute("CREATE TABLE p (u int UNIQUE)", "CREATE TABLE c (u int REFERENCES p (u))",
                   "INSERT INTO p VALUES (NULL), (NULL), (1)")
    result = migrate("copy", source, target, "--json")
    assert [item["kind"] for item in result.json["not_carried"]] == ["foreign key"]
    assert target.accepts("INSERT p VALUES (NULL)") and not target.accepts("INSERT p VALUES (1)")


@into_mssql
def test_a_second_counter_becomes_a_sequence(migrate, source, target):
    source.execute("CREATE TABLE t (a serial, b serial, n int)", "INSERT INTO t (n) VALUES (1), (2)")
    migrate("copy", source, target, "--strict")
    target.execute("INSERT t (n) VALUES (3)")
    assert target.rows("SELECT a, b FROM t WHERE n = 3") == [(3, 3)]


SCHEMA = (
    "CREATE SCHEMA Sales", "CREATE TYPE Phone FROM nvarchar(20)", "CREATE SEQUENCE ticket AS int START WITH 5",
    """CREATE TABLE Sales.Line (Id int IDENTITY(5, 3) PRIMARY KEY, Label nvarchar(20) DEFAULT N'it''s', Tel Phone,
       Amount int NOT NULL DEFAULT 2 CHECK (Amount > 0), Twice AS (Amount * 2) PERSISTED)""",
    "CREATE UNIQUE INDEX large ON Sales.Line (Label DESC) INCLUDE (Tel) WHERE Amount > 9",
    "EXEC sp_addextendedproperty 'MS_Description', 'its name', 'SCHEMA', 'Sales', 'TABLE', 'Line', 'COLUMN', 'Label'",
    "CREATE VIEW Totals AS SELECT Id, Twice + 1 AS Odd FROM Sales.Line;",
    "CREATE PROCEDURE answer AS SELECT 42",
    "INSERT Sales.Line (Amount) VALUES (10), (1), (1)", "DELETE Sales.Line WHERE Id = 11",
    "SELECT NEXT VALUE FOR ticket",
)


@pytest.mark.routes(source="mssql", target="postgresql mssql")
def test_the_schema_behaves_as_it_did(migrate, source, target):
    source.execute(*SCHEMA)
    result = migrate("copy", source, target, "--json", "--verify")
    line = '"Sales"."Line"'
    target.execute(f"""INSERT INTO {line} ("Tel") VALUES ('1')""")
    assert target.rows(f"""SELECT "Id", "Label", "Twice" FROM {line} WHERE "Tel" = '1'""") == [(14, "it's", 4)]
    assert not target.accepts(f'INSERT INTO {line} ("Amount") VALUES (0)')
    assert not target.accepts(f'INSERT INTO {line} ("Amount") VALUES (11)')
    (view,) = target.views()
    assert sorted(target.rows(f'SELECT * FROM "{view}"')) == [(5, 21), (8, 3), (14, 5)]
    columns = migrate("schema", target).tables["Line"]["columns"]
    assert columns[1]["comment"] == "its name"
    if target.engine == "mssql":
        assert result.json["not_carried"] == []
        assert (target.value("EXEC answer"), target.value("SELECT NEXT VALUE FOR ticket")) == (42, 6)
        assert columns[2]["native"]["alias"]["name"].lower() == "phone"
    else:
        assert (result.not_carried, target.value("SELECT nextval('ticket')")) == ("answer", 6)


VARIANTS = ("CAST(1.50 AS decimal(5,2))", "CAST(0x01ff AS varbinary(2))", "CAST(N'ж:''' AS nvarchar(3))", "7",
            "CAST('0.30000000000000004' AS float)", "CAST(1.2345 AS money)",
            "CAST('2020-01-01T01:02:03.003' AS datetime)")


@within_mssql
def test_variants_xml_and_row_versions_keep_their_values(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, v sql_variant, x xml, r rowversion)", *(
        f"INSERT t (id, v, x) VALUES ({n}, CAST({value} AS sql_variant), CONVERT(xml, N'<a> <b>é</b></a>', 1))"
        for n, value in enumerate((*VARIANTS, "NULL"))))
    assert migrate("copy", source, target, "--json", "--verify").not_carried == "t.r"
    query = "SELECT v, SQL_VARIANT_PROPERTY(v, 'BaseType'), CAST(x AS nvarchar(max)), r FROM t ORDER BY id"
    assert target.rows(query) == source.rows(query)


@pytest.mark.routes(source="mssql", target="postgresql")
def test_an_offset_is_announced_or_kept_as_text(migrate, source, target):
    source.execute("CREATE TABLE t (o datetimeoffset(0))", "INSERT t VALUES ('2024-06-01T12:00:00-03:30')")
    migrate("copy", source, target).says("offset", "--cast")
    assert target.table_rows("t") == [(datetime.datetime(2024, 6, 1, 15, 30),)]
    migrate("copy", source, target, "--if-exists", "replace", "--cast", "datetimeoffset=text", "--verify")
    assert target.values("SELECT o FROM t") == ["2024-06-01 12:00:00-03:30"]


KEYS = {
    "varchar(9)": ["'a'", "'a-c'", "'ab'", "'B'", "'é'", "'_'", "'c'''"],
    "nvarchar(9)": ["N'中'", "'a\\' + CHAR(10)", "'Z'", "''", "N'ж'"],
    "datetime": [f"'2024-01-02T00:00:00.{n:03}'" for n in (0, 3, 7, 10, 13, 997)],
    "datetimeoffset(6)": [f"'2024-01-01T0{n}:00:00.00000{n}+0{9 - n}:00'" for n in range(6)],
    "uniqueidentifier": [f"'0000000{n}-0000-0000-0000-00000000000{9 - n}'" for n in range(6)],
    "varbinary(4)": ["0x01", "0x0102", "0x27", "0xff", "0xfffe"],
    "money": ["-1.0001", "0", "0.0001", "0.0002", "5"],
}


@pytest.mark.routes(source="mssql", target="sqlite")
def test_pages_of_any_key_hold_each_row_once(migrate, source, target):
    for n, (kind, keys) in enumerate(KEYS.items()):
        source.execute(f"CREATE TABLE t{n} (k {kind} PRIMARY KEY)", *(f"INSERT t{n} VALUES ({key})" for key in keys))
    result = migrate("copy", source, target, "--page-rows", 2, "--json")
    assert all(table["pages"] > 2 for table in result.tables.values())
    assert_same_tables(source, target)


@pytest.mark.parametrize("query", [
    "SELECT id, credit FROM customer WHERE id < 9 ORDER BY name",
    "WITH few AS (SELECT TOP 8 id, credit FROM customer ORDER BY id) SELECT * FROM few; -- done",
])
@pytest.mark.routes(source="mssql", target="sqlite")
def test_any_select_is_a_source(migrate, source, target, query):
    if query.startswith("WITH") and source.server.is_babelfish:
        pytest.skip("Babelfish cannot describe it")
    shop.create(source)
    migrate("copy", source, target, "--query", query, "--into", "q", "--key", "id", "--page-rows", 3)
    assert_same_rows(source.rows("SELECT id, credit FROM customer WHERE id < 9"), target.table_rows("q"))


@pytest.mark.parametrize("policy", ["upsert", "truncate", "replace"])
@into_mssql
def test_existing_tables_are_brought_up_to_date(migrate, source, target, policy):
    shop.create(source)
    migrate("copy", source, target)
    for credit in (decimal.Decimal("1.01"), decimal.Decimal("2.02")):
        source.execute(f"UPDATE customer SET credit = {credit}", f"INSERT INTO customer (name) VALUES ('{credit}')")
        migrate("copy", source, target, "--if-exists", policy, "--exclude", "visit")
        shop.assert_copied(source, target)


@into_mssql
def test_a_plan_and_then_the_data_leave_triggers_unfired(migrate, source, target):
    shop.create(source)
    target.run_script(migrate("plan", source, target).stdout)
    target.execute("CREATE TRIGGER audit ON purchase AFTER INSERT AS INSERT wish (wording) VALUES ('fired')")
    migrate("copy", source, target, "--data-only")
    shop.assert_copied(source, target)
    target.execute("INSERT purchase (customer_id) VALUES (1)")
    assert target.count("wish") == 1


@pytest.mark.routes(source="mssql", target="postgresql")
def test_a_resumed_copy_sees_rows_that_the_clock_alone_has_changed(migrate, source, target):
    """Nothing is written to the source, so Babelfish's snapshot is the same; yet the view gives other rows."""
    due = source.value("SELECT DATEADD(second, 6, GETUTCDATE())").isoformat(timespec="seconds")
    source.execute("CREATE TABLE t (id int PRIMARY KEY)", f"INSERT t SELECT n FROM {series(600)}",
                   f"CREATE VIEW v AS SELECT id FROM t WHERE id % 2 = 0 OR GETUTCDATE() < '{due}'")
    options = ("--table", "v", "--key", "id")
    interrupting.interrupt_copy(migrate, source, target, *options)
    assert target.value("SELECT count(*) FROM v WHERE id % 2 = 1") > 0
    wait_until(lambda: source.count("v") == 300, "the view to change")
    migrate("copy", source, target, *interrupting.PAGES, *options)
    assert_same_rows(source.rows("SELECT id FROM v"), target.table_rows("v"))


@pytest.mark.parametrize("rows", [0, 2])
@into_mssql
def test_a_script_made_without_a_server_sets_the_counters(migrate, source, target, rows):
    source.execute("CREATE TABLE t (id serial PRIMARY KEY, n int)", "SELECT setval('t_id_seq', 40)")
    before, after = migrate("plan", source, "--dialect", "mssql", "--schema-only").stdout.split("-- Counters")
    target.run_script(before)
    target.execute(*["INSERT t (n) VALUES (0)"] * rows)
    target.run_script(after)
    target.execute("INSERT t (n) VALUES (1)")
    assert target.value("SELECT id FROM t WHERE n = 1") == 41


@pytest.mark.routes(source="mssql", target="postgresql")
def test_an_expression_that_the_server_cannot_print_does_not_stop_the_copy(migrate, source, target):
    source.execute("CREATE TABLE t (n int CHECK (CASE WHEN n > 0 THEN 1 END = 1), m AS (COALESCE(n, 0)))",
                   "INSERT t VALUES (1), (NULL)")
    listed = migrate("copy", source, target, "--json").json["not_carried"]
    assert len(listed) == (2 if source.server.is_babelfish else 0)
    assert_same_tables(source, target)


@into_mssql
def test_a_repair_fires_no_cascade(migrate, source, target):
    shop.create(source)
    migrate("copy", source, target)
    target.execute("UPDATE customer SET credit = 0 WHERE id = 1")
    migrate("verify", source, target, "--table", "customer", "--repair", status=(0, 3))
    assert_same_database(source, target)


@within_mssql
def test_names_and_expressions_beyond_the_code_page_are_kept(migrate, source, target):
    source.execute(
        """CREATE TABLE "Пары" ("Ключ" int IDENTITY PRIMARY KEY, "a]名" nvarchar(3) DEFAULT N'值' CHECK ("a]名" <> N'ж'),
           "Выше" int REFERENCES "Пары")""", """CREATE INDEX "索引" ON "Пары" ("Выше") WHERE "a]名" = N'值'""",
        """INSERT "Пары" ("Выше") VALUES (NULL)""")
    migrate("copy", source, target, "--strict")
    assert_same_database(source, target)
    target.execute("""INSERT "Пары" ("Выше") VALUES (1)""")
    assert target.rows("""SELECT * FROM "Пары" WHERE "Выше" = 1""") == [(2, "值", 1)]
    assert not target.accepts("""UPDATE "Пары" SET "a]名" = N'ж'""")
    (index,) = migrate("schema", target).tables["Пары"]["indexes"]
    assert (index["name"], "值" in index["where"]) == ("索引", True)


@pytest.mark.routes(source="mysql", target="mssql")
def test_on_update_stamps_changed_rows(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, n int, at datetime NULL ON UPDATE CURRENT_TIMESTAMP)",
                   "INSERT INTO t VALUES (1, 0, NULL), (2, 1, NULL), (3, 0, NULL)")
    migrate("copy", source, target, "--strict")
    target.execute("UPDATE t SET n = 1 WHERE id < 3", "UPDATE t SET n = 1, at = '2001-01-01' WHERE id = 3")
    stamped, unchanged, given = target.values("SELECT at FROM t ORDER BY id")
    assert (stamped.year > 2020, unchanged, given.year) == (True, None, 2001)


@pytest.mark.routes(source="mssql")
def test_logins(migrate, source):
    source.execute("CREATE TABLE t (n int)")
    server = source.server
    jdbc = f"jdbc:sqlserver://{server.host}:{server.port};databaseName={source.name};user={server.user};"
    assert list(migrate("tables", f"{jdbc}password={{{server.password}}}", "--json").tables) == ["t"]
    migrate("tables", source.url_with(password=None), env={"SQLCMDPASSWORD": server.password})
    migrate("tables", source.url_with(password="wrong"), status=2).says("failed")
    migrate("tables", source.url.replace(source.name, "absent"), status=2).says("absent")


def load_chinook(database):
    script = gzip.decompress((FOLDER / "chinook.mssql.sql.gz").read_bytes()).decode("utf-8-sig")
    database.run_script(script[script.index("CREATE TABLE"):])


@needs_samples
@pytest.mark.routes(source="mssql", target="mysql postgresql sqlite")
def test_chinook_goes_out_and_back(migrate, source, target, new_database):
    load_chinook(source)
    back = new_database("mssql")
    for origin, copy in ((source, target), (target, back)):
        migrate("copy", origin, copy, "--strict", "--verify")
        assert len(copy.tables()) == 11
        assert_same_database(source, copy)


@needs_samples
@pytest.mark.routes(source="mysql", target="mssql")
def test_sakila_passes_through(migrate, source, target, new_database):
    load(source, "sakila")
    onward = new_database("postgresql")
    migrate("copy", source, target, "--verify")
    migrate("copy", target, onward, "--verify")
    assert_same_tables(source, target)
    assert_same_tables(source, onward)
    assert_same_structure(target, onward)
