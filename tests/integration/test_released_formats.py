"""What a release stored must serve every later one. The files in golden/version_1 are never written again."""
import contextlib
import pathlib
import shutil
import sqlite3

import pytest

STORED = pathlib.Path(__file__).absolute().parent / "golden/version_1"


def run(path, script):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
        return connection.execute("SELECT * FROM item ORDER BY id").fetchall()


@pytest.fixture
def restore(migrate):
    return lambda name, stored: run(migrate.cwd / name, (STORED / stored).read_text())


def test_a_half_done_copy_resumes_without_repeating_its_pages(migrate, restore):
    rows = restore("shop.db", "source.sql")
    assert len(restore("copy.db", "copy.sql")) == 8
    assert "changed" not in migrate("copy", "shop.db", "sqlite:copy.db").output
    assert run(migrate.cwd / "copy.db", "") == rows


def test_a_sync_goes_on_from_its_mark(migrate, restore):
    restore("shop.db", "source.sql")
    restore("sync.db", "sync.sql")
    rows = run(migrate.cwd / "shop.db", "INSERT INTO item (name) VALUES ('new')")
    assert migrate("sync", "shop.db", "sqlite:sync.db", "--by", "id", "--json").tables["item"]["rows"] == 1
    assert run(migrate.cwd / "sync.db", "") == rows


def test_an_export_is_read_by_its_manifest(migrate, restore):
    rows = restore("shop.db", "source.sql")
    shutil.copytree(STORED / "export", migrate.cwd / "export")
    migrate("copy", "csv:export", "sqlite:back.db")
    assert run(migrate.cwd / "back.db", "") == rows
