"""Files that other programs and people wrote."""
import bz2
import datetime
import gzip
import io
import json
import lzma
from decimal import Decimal

import avro.datafile
import avro.io
import avro.schema
import pytest

from support.interrupting import PAGES, interrupt_copy
from support.values import Json, assert_same_rows

CLEAN = 'id,name,price,born\n1,Zoë,1234.50,2024-01-31\n2,"Bob, Jr",7.25,2023-02-01\n3,"",,\n'
ROWS = [(1, "Zoë", Decimal("1234.50"), datetime.date(2024, 1, 31)),
        (2, "Bob, Jr", Decimal("7.25"), datetime.date(2023, 2, 1)), (3, "", None, None)]
EUROPEAN = 'id;name;price;born\r\n1;Zoë;1.234,50;31.01.2024\r\n2;Bob, Jr;7,25;01.02.2023\r\n3;"";;\r\n'


@pytest.fixture
def database(new_database):
    return new_database("postgresql")


@pytest.fixture
def load(migrate, database):
    """Writes a file and copies it into the database."""
    def run(name, content, *options, status=0):
        path = migrate.write(name, "")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return migrate("copy", f"{name.split('.')[1]}:{name}", database, *options, status=status)
    return run


def types(database, table):
    return {column.name: column.type for column in database.columns(table)}


SAVED = {
    "clean": (CLEAN,),
    "windows": ("\ufeff" + CLEAN.replace("\n", "\r\n"),),
    "old mac": (CLEAN.replace("\n", "\r").rstrip(),),
    "european": (EUROPEAN,),
    "named delimiter": ("sep=;\r\n" + EUROPEAN,),
    "code page": (EUROPEAN.encode("cp1252"), "--encoding", "windows-1252"),
    "unicode text": (EUROPEAN.replace(";", "\t").encode("utf-16"), "--encoding", "utf-16", "--decimal-mark", ","),
    "padded": (CLEAN.replace("\n", ",,\n").replace("\n2", "\n\n,,,,,\n2") + ",,,,,\n \n",),
    "spaced": ('id, name, price, born\n1, Zoë, 1234.50, 2024-01-31\n2, "Bob, Jr", 7.25, 2023-02-01\n3, "", , \n',),
    "all quoted": ('"id","name","price","born"\n"1","Zoë","1,234.50","1/31/2024"\n"2","Bob, Jr","7.25","2/1/2023"\n'
                   '"3","","",""\n',),
    "from pandas": (CLEAN.replace("\n1,", "\n1.0,").replace("\n2,", "\n2.0,"),),
    "titled": ("Prices\n\n" + CLEAN, "--skip-lines", 1),
    "headless": (CLEAN.split("\n", 1)[1], "--no-header", "--columns", "id,name,price,born"),
    "marked nulls": (CLEAN.replace('"",,', ",NA,NA"), "--null", "NA"),
    "order of a date": (CLEAN.replace("2024-01-31", "31-01-2024").replace("2023-02-01", "1.2.2023"),
                        "--date-format", "dmy"),
    "iso pattern": (CLEAN, "--date-format", "yyyy-MM-dd'T'HH:mm:ssXXX"),
    "java pattern": (CLEAN.replace("2024-01-31", "31 January 2024").replace("2023-02-01", "1 February 2023"),
                     "--date-format", "d MMMM yyyy HH:mm:ss"),
    "short years": (CLEAN.replace("2024-01-31", "24/31/1").replace("2023-02-01", "23/1/2"),
                    "--date-format", "YY/DD/MM"),
}


@pytest.mark.parametrize("way", SAVED)
def test_csv_as_spreadsheets_save_it(load, database, way):
    load("t.csv", *SAVED[way])
    assert types(database, "t") == {"id": "bigint", "name": "text", "price": "numeric(18,2)", "born": "date"}
    assert database.rows("SELECT * FROM t ORDER BY id") == ROWS


REFUSED = {
    "code page": ("t.csv", CLEAN.encode("cp1252"), "line 2", "--encoding"),
    "unicode text": ("t.csv", CLEAN.encode("utf-16"), "line 1", "--encoding"),
    "title": ("t.csv", "Prices\n" + CLEAN, "line 2", "--skip-lines"),
    "padded title": ("t.csv", "Prices,,,\n" + CLEAN, "line 2", "--skip-lines"),
    "title over semicolons": ("t.csv", "Prices\na;b\n1;2\n", "line 1", "--skip-lines"),
    "no header": ("t.csv", "1,a\n2,b\n", "line 1", "--no-header"),
    "thousands or fraction": ("t.csv", "a;b\nx;12\ny;1.234\n", "line 3", "--decimal-mark"),
    "short row": ("t.csv", 'a,b\n1,"x\ny"\n2\n', "line 4", "1 field"),
    "open quote": ("t.csv", 'a,b\n1,2\n3,"x\n4,5\n', "line 3", "quote"),
    "workbook": ("t.csv", b"PK\3\4\x14\0", "workbook", "save"),
    "gzip by another name": ("t.csv", gzip.compress(CLEAN.encode()), "gzip data", ".gz"),
    "empty": ("t.csv", "", "empty", "t.csv"),
    "cut gzip": ("t.csv.gz", gzip.compress(CLEAN.encode())[:-5], "ends too early", "t.csv.gz"),
    "cut record": ("t.jsonl", '{"a": 1}\n{"a": 2', "line 2", "middle of a record"),
    "cut array": ("t.jsonl", '[{"a": 1},\n', "line 2", "array"),
    "bad value": ("t.jsonl", '{"a": 1}\n\n{"a": 01}\n', "line 3", "column 8"),
    "repeated key": ("t.jsonl", '{"a": 1, "a": 2}\n', "line 1", "twice"),
    "no object": ("t.jsonl", '{"a": 1}\n7\n', "line 2", "object"),
    "deep": ("t.jsonl", '{"a": ' + "[" * 100000, "line 1", "1,000 levels"),
    "not avro": ("t.avro", CLEAN, "byte 0", "not an Avro"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_an_unclear_or_damaged_file_is_refused_with_its_cause(load, database, fault):
    name, content, *words = REFUSED[fault]
    message = load(name, content, status=2).stderr
    assert all(word in message for word in words), message
    assert database.tables() == []


def test_what_is_not_surely_a_number_or_a_date_stays_text(load, database):
    rows = [("01234", "+49301", "12e4", "1,5", "01/02/2024", "12:30", "1", "$5"),
            ("10115", "+1555", "1000", "2,7", "03/04/2024", "09:15", "n/a", "7 kg")]
    text = "zip,phone,code,pair,day,score,n,cost\n" + "".join(",".join(map(json.dumps, row)) + "\n" for row in rows)
    message = load("t.csv", text).output
    assert database.rows("SELECT * FROM t") == rows
    assert all(words in message for words in ("--date-format", "--decimal-mark", '"n/a" in line 3', '"$5" in line 2'))


def test_the_one_value_that_costs_a_column_its_type_is_named(load):
    message = load("t.csv", "day,n\n2024-02-28,5\n2024-02-30,6\n2024-03-01,7-\n").output
    assert '"2024-02-30" in line 3' in message and '"7-" in line 4' in message


def test_null_and_empty_stay_apart_and_empty_rows_can_be_kept(load, database):
    assert "passed over: 1" in load("t.csv", 'n,code\n1,7\n2,""\n3,\n,\n').output
    assert database.rows("SELECT * FROM t") == [(1, "7"), (2, ""), (3, None)]
    load("all.csv", "n,code\n1,7\n,\n", "--null", "")
    assert database.rows('SELECT * FROM "all"') == [(1, 7), (None, None)]


def test_an_existing_table_decides_the_types(load, database):
    database.execute("CREATE TABLE t (day date, code text, flag text, n int, picture bytea, extra int DEFAULT 7)")
    load("t.csv", 'N,code,flag,day,picture\n 5 ,1.0e3,TRUE,01/02/2024,\\x00ff\n"",2,false,"",\n',
         "--if-exists", "append", "--date-format", "dmy")
    assert database.table_rows("t") == [(datetime.date(2024, 2, 1), "1.0e3", "TRUE", 5, b"\0\xff", 7),
                                        (None, "2", "false", None, None, 7)]


def test_json_lines_of_changing_shape(load, database):
    load("t.jsonl", '{"id": 9007199254740993, "price": 0.10, "tags": ["a"], "code": "7", "big": 1e400}\n'
                    '{"seen": "2024-01-01T10:00:00+02:00", "tags": "\\ud83d\\ude00", "ok": true, "f": NaN, "id": 2}\n'
                    '{"f": 0.30000000000000004, "price": 12345678901234567.89}\n')
    assert types(database, "t") == {
        "id": "bigint", "price": "numeric(38,2)", "tags": "json", "code": "text", "big": "numeric",
        "seen": "timestamp(0) with time zone", "ok": "boolean", "f": "double precision"}
    assert database.rows("SELECT id, price, tags, code, big, EXTRACT(hour FROM seen), ok, f::text FROM t") == [
        (9007199254740993, Decimal("0.10"), ["a"], "7", 10 ** 400, None, None, None),
        (2, None, "😀", None, None, 8, True, "NaN"),
        (None, Decimal("12345678901234567.89"), None, None, None, None, None, "0.30000000000000004")]


def test_one_json_array_is_a_table(load, database):
    load("t.jsonl", json.dumps([{"a": 1}, {"a": 2}], indent=2))
    assert database.values("SELECT a FROM t") == [1, 2]


def avro_file(fields, records, codec="null"):
    schema = avro.schema.parse(json.dumps({"type": "record", "name": "r", "fields": [
        {"name": name, "type": type} for name, type in fields.items()]}))
    out = io.BytesIO()
    writer = avro.datafile.DataFileWriter(out, avro.io.DatumWriter(), schema, codec=codec)
    for record in records:
        writer.append(record)
        writer.sync()
    writer.flush()
    return out.getvalue()


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2"])
def test_another_writers_avro_keeps_its_types(load, database, codec):
    moment = datetime.datetime(1969, 12, 31, 23, 59, 59, 999000, datetime.timezone.utc)
    cases = {
        "n": (["int", "null"], -5, -5),
        "f": ("float", 1.5, 1.5),
        "price": ({"type": "fixed", "name": "m", "size": 9, "logicalType": "decimal", "precision": 20, "scale": 2},
                  Decimal("-1.25"), Decimal("-1.25")),
        "day": ({"type": "int", "logicalType": "date"}, datetime.date(1500, 3, 1), datetime.date(1500, 3, 1)),
        "moment": ({"type": "long", "logicalType": "timestamp-millis"}, moment, moment.replace(tzinfo=None)),
        "suit": ({"type": "enum", "name": "e", "symbols": ["a", "b"]}, "b", "b"),
        "raw": ("bytes", b"\0\xff", b"\0\xff"),
        "nested": ({"type": "map", "values": {"type": "array", "items": ["null", "long", "e"]}},
                   {"k": [None, 2 ** 62, "a"]}, Json.parse('{"k": [null, 4611686018427387904, "a"]}')),
        "either": (["long", "string"], "7", Json.parse('"7"')),
    }
    fields, record, row = ({name: case[i] for name, case in cases.items()} for i in range(3))
    load("t.avro", avro_file(fields, [record] * 3, codec), "--page-rows", 1)
    assert_same_rows([tuple(row.values())] * 3, database.table_rows("t"))
    assert types(database, "t")["price"] == "numeric(20,2)" and not database.column("t", "f").nullable


def test_damaged_avro_is_refused_with_its_byte(load, database):
    whole = avro_file({"word": "string"}, [{"word": word} for word in ("first", "second")], "snappy")
    block = f"byte {whole.index(b'first') + len('first') + 4 + 16}:"
    assert block in load("t.avro", whole[:-3], status=2).stderr
    assert block in load("t.avro", whole.replace(b"second", b"secund"), status=1).stderr
    assert database.count("t") == 0


def test_a_directory_gives_a_table_for_each_file_and_subdirectory(migrate, database):
    migrate.write("in/notes.md", "no table")
    assert "no csv files" in migrate("copy", "csv:in", database, status=2).stderr
    migrate.write("in/a.CSV", "n\n1\n\n2\n")
    migrate.write("in/b/_SUCCESS", "")
    migrate.write("in/b/year=2023/000000_0", "n,word\n1,x\n")
    folder = migrate.write("in/b/year=2024/empty.csv", "").parent
    for number, (suffix, codec) in enumerate({"gz": gzip, "bz2": bz2, "xz": lzma}.items(), 2):
        (folder / f"more.csv.{suffix}").write_bytes(codec.compress(b"word,n\n") + codec.compress(b"y,%d.5\n" % number))
    migrate("copy", "csv:in", database)
    assert database.tables() == ["a", "b"] and database.values("SELECT n FROM a") == [1, None, 2]
    assert database.rows("SELECT n::text, word, year FROM b ORDER BY n") == [
        ("1.0", "x", "2023"), ("2.5", "y", "2024"), ("3.5", "y", "2024"), ("4.5", "y", "2024")]


def test_a_file_beside_its_archive_is_not_loaded_twice(migrate, database):
    (migrate.cwd / "in").mkdir()
    migrate.write("in/t.csv", CLEAN)
    migrate.write("in/other.csv", CLEAN)
    (migrate.cwd / "in/t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    migrate("copy", "csv:in", database, status=2).says("in/t.csv and in/t.csv.gz")
    migrate("copy", "csv:in", database, "--exclude", "t")
    assert database.tables() == ["other"]


LARGE_ROWS, PADDING = 2600, "x" * 10000


def large_file(kind, last_row, filler):
    """One that is surveyed in three stretches, of which only the last has an odd row."""
    rows = [{"id": n, "n": n, "day": "2024-01-31", "filler": filler} for n in range(1, LARGE_ROWS)] + [last_row]
    if kind == "jsonl":
        return "".join(json.dumps(row) + "\n" for row in rows)
    return "id,n,day,filler\n" + "".join(",".join(f'"{cell}"' for cell in row.values()) + "\r\n" for row in rows)


@pytest.mark.threads
@pytest.mark.parametrize("kind, filler", [("csv", PADDING), ("jsonl", PADDING), ("csv", "1,2,3,4\n" * 1250)],
                         ids=["csv", "jsonl", "text that looks like rows"])
def test_every_stretch_of_a_large_file_counts(load, database, kind, filler):
    last_line = (LARGE_ROWS - 1) * (1 + filler.count("\n")) + (2 if kind == "csv" else 1)
    text = large_file(kind, {"id": LARGE_ROWS, "n": 0.5, "day": "soon", "filler": ""}, filler)
    load(f"t.{kind}", text.encode()[:-5] + b"\xff" + text.encode()[-5:], status=2).says(f"line {last_line}:")
    assert f'"soon" in line {last_line}' in load(f"t.{kind}", text).output
    assert types(database, "t") == {"id": "bigint", "n": "numeric(18,1)", "day": "text", "filler": "text"}
    assert database.rows("SELECT id FROM t ORDER BY id") == [(n + 1,) for n in range(LARGE_ROWS)]


@pytest.mark.parametrize("options", [PAGES, ("--page-rows", 33, "--assume-unchanged")])
def test_the_load_of_one_large_file_resumes(migrate, database, options):
    migrate.write("t.csv", "n,words\n" + "".join(f'{n},"two\nlines"\n' for n in range(400)))
    interrupt_copy(migrate, "csv:t.csv", database)
    assert 0 < database.count("t") < 400
    migrate("copy", "csv:t.csv", database, *options, "--verify")
    assert database.rows("SELECT * FROM t ORDER BY n") == [(n, "two\nlines") for n in range(400)]


@pytest.mark.parametrize("place, hint", [("t.json", "jsonl:t.json"), ("t.tsv.gz", "csv:t.tsv.gz"),
                                         ("out/", "avro:out/"), ("file:///t.csv", "avro:PATH"),
                                         ("csv:*.csv", "--table")])
def test_a_hurried_location_is_told_its_form(migrate, place, hint):
    migrate("tables", place, status=2).says(hint)


def test_files_take_no_sql(load, database):
    assert "SQL" in load("t.csv", CLEAN, "--where", "id = 1", status=2).stderr
    assert database.tables() == []
