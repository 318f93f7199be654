"""A whole copy, its paging and what it reports; and the commands that only look."""
import contextlib
import fcntl
import os
import pty
import re
import struct
import termios
import time

import pytest

from support import shop
from support.database import series
from support.proxy import Proxy
from support.values import assert_same_tables


@pytest.mark.core
@pytest.mark.threads
def test_tables_arrive_with_rows_keys_and_numbering(migrate, source, target):
    shop.create(source)
    before = source.contents()
    result = migrate("copy", source, target, "--json", "--page-rows", 25, "--jobs", 3, "--verify")
    assert {name: (table["rows"], table["rejected"]) for name, table in result.tables.items()} == {
        "customer": (60, 0), "purchase": (180, 0), "tag": (60, 0), "visit": (60, 0), "wish": (0, 0)}
    assert result.tables["purchase"]["pages"] > 1
    assert result.json["not_carried"] == []
    shop.assert_copied(source, target)
    assert source.contents() == before
    assert list(migrate.cwd.iterdir()) == []


KEYS = {
    "pair": ("a int, b int", [(1, 1), (1, 2), (1, 3), (2, 1), (2, 2), (-1, 9), (3, -5)]),
    "lopsided": ("a int, b int, c int", [(min(n // 3, 1), n // 9, n) for n in range(30)]),
    "triple": ("a int, b varchar(9), c date", [(n % 2, "xy"[n % 3 % 2], f"2020-01-{n:02}") for n in range(1, 13)]),
    "sparse": ("a bigint", [(-2 ** 63,), (-1,), (0,), (1,), (9 * 10 ** 18,), (2 ** 63 - 2,), (2 ** 63 - 1,)]),
    "words": ("a varchar(20)", [(word,) for word in ("", "a", "B", "c'", "d\\", "É", "f%", "Z", "_", "中", "?", "$1")]),
    "amounts": ("a decimal(12,4)", [(text,) for text in ("-1.0001", "-1", "0", "0.0001", "0.0002", "99999999.9999")]),
    "reals": ("a <double>", [(0.1,), (0.1 + 0.2,), (0.3,), (-1e300,), (1e-300,), (1 / 3,), (2 / 3,)]),
    "moments": ("a <datetime>", [(f"2024-03-10 02:30:00.00000{n}",) for n in range(1, 8)]),
}
OWN_KEYS = {
    "mysql": {
        "top_half": ("a bigint unsigned", [(1,), (2 ** 63 - 1,), (2 ** 63,), (2 ** 64 - 2,), (2 ** 64 - 1,)]),
        "labels": ("a enum('z','b','y','a','10','2')", [(label,) for label in ("z", "b", "y", "a", "10", "2")]),
        "octets": ("a varbinary(4)", [(b"",), (b"\0",), (b"\0\0",), (b"'",), (b"\\",), (b"\xff",), (b"\xff\xfe",)]),
        "singles": ("a float", [(n / 10,) for n in range(1, 9)]),
        "swedish": ("a varchar(9) CHARSET latin1", [(word,) for word in ("a", "Z", "å", "ö", "€", "m", "ü")]),
        "instants": ("a timestamp", [(f"2024-11-03 0{n}:30:00",) for n in range(9)]),
        "long_amounts": ("a decimal(40,0)", [(10 ** 39 + n,) for n in range(7)]),
        "flags": ("a bit(9)", [(n * 60,) for n in range(8)]),
    },
    "postgresql": {
        "uuids": ("a uuid", [(f"{n * 37 % 256:02x}020304-0506-0708-090a-0b0c0d0e0f10",) for n in range(9)]),
        "octets": ("a bytea", [(b"",), (b"\0",), (b"\0\0",), (b"'",), (b"\\",), (b"\xff",)]),
        "instants": ("a timestamptz", [(f"2024-11-03 0{n}:30:00",) for n in range(9)]),
    },
    "sqlite": {"octets": ("a blob", [(b"",), (b"\0",), (b"\0\0",), (b"'",), (b"\\",), (b"\xff",)])},
}


def test_pages_meet_whatever_the_key(migrate, source, target):
    for table, (columns, rows) in (KEYS | OWN_KEYS[source.engine]).items():
        key = ", ".join("abc"[:len(rows[0])])
        layout = " WITHOUT ROWID" if source.engine == "sqlite" else ""
        source.execute(f"CREATE TABLE {table} ({columns}, PRIMARY KEY ({key})){layout}")
        source.insert(table, rows)
    result = migrate("copy", source, target, "--page-rows", 2, "--json", "--verify")
    assert_same_tables(source, target)
    assert result.tables["sparse"]["pages"] <= 7


@pytest.mark.routes(source="mysql", target="postgresql")
@pytest.mark.parametrize("columns, values", [
    ("a varchar(50)", "CONCAT(ELT(1 + n % 5, 'ann', 'Bo', 'émile', '中', 'it''s \\\\'), LEFT(SHA2(n, 256), 32))"),
    ("a varchar(50) CHARACTER SET latin1 COLLATE latin1_bin",
     "CONCAT(ELT(1 + n % 3, 'a', 'A', 'é'), LEFT(SHA2(n, 256), 32))"),
    ("a binary(16)", "UNHEX(LEFT(SHA2(n, 256), 32))"),
    ("a int, b bigint", "n > 100, n * n * IF(n % 2, 1, -1)"),
    ("a bigint unsigned", "CONV(LEFT(SHA2(n, 256), 16), 16, 10)"),
    ("a decimal(30,4)", "n * n * 0.0001"),
    ("a datetime(3)", "TIMESTAMP '2020-01-01 00:00:00' + INTERVAL n * 7 MINUTE"),
    ("a date, b int", "DATE '1000-01-01' + INTERVAL n DIV 9000 * 300000 DAY, n"),
    *(("a uuid", f"INSERT(INSERT(MD5(n), 13, 1, '{version}'), 17, 1, 'a')") for version in "47"),
])
def test_a_large_table_is_paged_by_estimates_whatever_its_key(migrate, source, target, columns, values):
    if "uuid" in columns and source.dialect == "mysql":
        pytest.skip("only MariaDB has the type uuid")
    key = "a, b" if ", b " in columns else "a"
    source.execute(f"CREATE TABLE t ({columns}, pad varchar(1000), PRIMARY KEY ({key}))",
                   f"INSERT INTO t SELECT {values}, REPEAT('x', 900) FROM {series(20000)}", "ANALYZE TABLE t")
    requests = []
    with Proxy(source.server) as proxy:
        proxy.watch(lambda number, data, link: requests.append(data))
        result = migrate("copy", source.url_with(port=proxy.port, sslmode="disabled"), target, "--json")
    assert_same_tables(source, target)
    assert result.tables["t"]["pages"] > 2
    assert any(b"EXPLAIN" in request for request in requests)
    assert not any(request.endswith(b", 1") for request in requests), "it walked along the key"


@pytest.mark.routes(source="postgresql", target="mysql sqlite")
@pytest.mark.parametrize("layout", ["", "PARTITION BY HASH (a)"])
def test_a_heap_is_read_in_key_order_for_a_target_that_stores_rows_so(migrate, source, target, layout):
    source.execute(f"CREATE TABLE t (a bigint PRIMARY KEY, pad text) {layout}",
                   *(f"CREATE TABLE t{n} PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER {n})"
                     for n in range(2) if layout),
                   f"INSERT INTO t SELECT n * 7919 % 20011, REPEAT('x', 900) FROM {series(20000)}", "ANALYZE")
    requests = []
    with Proxy(source.server) as proxy:
        proxy.watch(lambda number, data, link: requests.append(data))
        result = migrate("copy", source.url_with(port=proxy.port, sslmode="disable"), target, "--json")
    assert target.rows("SELECT a, pad FROM t ORDER BY a") == source.rows("SELECT a, pad FROM t ORDER BY a")
    pages = [request for request in requests if b"TO STDOUT" in request]
    assert len(pages) == result.tables["t"]["pages"] > 2
    assert all(b'ORDER BY "a"' in page for page in pages)
    assert any(b"TABLESAMPLE" in request for request in requests), "it numbered every key"


@pytest.mark.routes(source="postgresql", target="mysql")
def test_rows_of_any_sizes_arrive_through_inserts_of_many_batches(migrate, source, target):
    size = "CASE WHEN n = 30000 THEN 400000 WHEN n BETWEEN 20000 AND 20100 THEN 20000 ELSE n % 9 END"
    source.execute("CREATE TABLE t (id int PRIMARY KEY, v text)",
                   f"INSERT INTO t SELECT n, REPEAT('x', {size}) FROM {series(40000)}")
    with target.server.changed(local_infile=0, max_allowed_packet=1 << 20), Proxy(target.server, 0.003) as proxy:
        before = int(target.rows("SHOW GLOBAL STATUS LIKE 'Questions'")[0][1])
        migrate("copy", source, target.url_with(port=proxy.port))
        assert int(target.rows("SHOW GLOBAL STATUS LIKE 'Questions'")[0][1]) - before < 200
    assert_same_tables(source, target)


@pytest.mark.routes(source="sqlite", target="postgresql")
def test_columns_that_hide_the_rowid_do_not_confuse_paging(migrate, source, target):
    source.execute("CREATE TABLE t (rowid int, oid int, _rowid_ int)", "CREATE TABLE u (rowid text, n int)",
                   f"INSERT INTO t SELECT NULLIF(n % 3, 0), NULL, 1 FROM {series(20)}",
                   f"INSERT INTO u SELECT NULLIF(n % 3, 0), n FROM {series(20)}",
                   "INSERT INTO u (oid, n) VALUES (-9223372036854775808, 0), (9223372036854775807, 0)")
    migrate("copy", source, target, "--page-rows", 3)
    assert_same_tables(source, target)


@pytest.mark.threads
@pytest.mark.routes(ring=True)
def test_many_small_tables_all_arrive(migrate, source, target):
    for number in range(70):
        source.execute(f"CREATE TABLE t{number} (id int PRIMARY KEY, n int)",
                       f"INSERT INTO t{number} SELECT n, {number} FROM {series(9)} WHERE n <= {number % 10}")
    migrate("copy", source, target, "--jobs", 4)
    assert_same_tables(source, target)


@pytest.mark.routes(source="sqlite postgresql", target="mysql")
def test_a_server_without_local_files_is_loaded_by_inserts(migrate, source, target):
    shop.create(source, size=700)
    source.execute("CREATE TABLE odd (id int PRIMARY KEY, t <text>, b <blob>, f <double>)")
    source.insert("odd", [(1, "", b"", 0.1), (2, None, None, None), (3, "\\N\t'\n😀", b"\0\xff\\", 1e-300)])
    with target.server.changed(local_infile=0):
        migrate("copy", source, target)
    shop.assert_copied(source, target)


@pytest.mark.routes(source="sqlite", target="postgresql")
def test_the_summary_names_each_table_in_full_and_plain_output_has_no_escapes(migrate, source, target):
    shop.create(source)
    result = migrate("copy", source, target)
    assert re.search(r"public\.purchase\b.*\b180\b", result.stdout), result.stdout
    assert not set("\x1b\r") & set(result.output)


@pytest.mark.parametrize("width", [40, 120])
@pytest.mark.routes(source="sqlite", target="sqlite")
def test_a_terminal_shows_progress_that_fits_it(migrate, source, target, width):
    shop.create(source, size=200)
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, width, 0, 0))
    run = migrate.start("copy", source, target, "--max-rows-per-second", 1000, "--page-rows", 50, "--json",
                        stderr=terminal, env={"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as file, contextlib.suppress(OSError):
        while data := file.read(4096):
            shown += data
    assert run.wait().tables["purchase"]["rows"] == 600
    lines = re.split(r"[\r\n]", re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", shown.decode()))
    assert b"\x1b[" in shown
    assert len({line for line in lines if "%" in line}) > 1, lines
    assert max(len(line) for line in lines if "%" in line) <= width


@pytest.mark.routes(source="sqlite", target="sqlite")
def test_the_rate_limit_holds_for_all_workers_together(migrate, source, target):
    shop.create(source, size=500)
    start = time.monotonic()
    migrate("copy", source, target, "--max-rows-per-second", 1500, "--jobs", 4, "--page-rows", 100)
    assert time.monotonic() - start >= 1
    assert_same_tables(source, target)


@pytest.mark.routes(source="sqlite", target="sqlite")
def test_a_sqlite_target_is_created_and_odd_paths_are_taken_as_they_are(migrate, source, target):
    shop.create(source)
    migrate("copy", source.path, "sqlite:new 100% é.db")
    (migrate.cwd / "new 100% é.db").replace(target.path)
    shop.assert_copied(source, target)
    assert list(migrate.cwd.iterdir()) == []


@pytest.mark.core
def test_tables_lists_tables_and_views(migrate, source):
    shop.create(source)
    source.execute("CREATE VIEW names AS SELECT name FROM customer")
    listed = migrate("tables", source, "--json").tables
    assert {name: table["kind"] for name, table in listed.items()} == {
        **dict.fromkeys(shop.TABLES, "table"), "names": "view"}
    text = migrate("tables", source, "--table", "*e", "--exclude", "w*").stdout
    assert "purchase" in text and "customer" not in text


@pytest.mark.core
def test_schema_prints_the_catalog(migrate, source):
    shop.create(source)
    tables = migrate("schema", source).tables
    assert sorted(tables) == shop.TABLES
    assert tables["tag"]["primary_key"]["columns"] == ["word", "place"]
    assert tables["visit"]["indexes"] == []
    assert [(column["name"], column["type"]["kind"], column["nullable"])
            for column in tables["customer"]["columns"]] == [
        ("id", "integer", False), ("name", "text", False), ("credit", "decimal", True), ("joined", "date", True)]
    (key,) = tables["purchase"]["foreign_keys"]
    assert (key["columns"], key["parent"]["name"], key["on_delete"]) == (["customer_id"], "customer", "CASCADE")


def test_more_tables_than_postgresql_can_lock_are_copied(migrate, private_server):
    source = private_server("postgresql", max_locks_per_transaction=10, max_connections=10).create_database()
    source.execute(*(f"CREATE TABLE t{n} (id int PRIMARY KEY, a int UNIQUE); INSERT INTO t{n} VALUES (1, 1)"
                     for n in range(600)))
    result = migrate("copy", source, "sqlite:out.db", "--verify", "--jobs", 2, "--json")
    assert sum(table["rows"] for table in result.json["tables"]) == 600
