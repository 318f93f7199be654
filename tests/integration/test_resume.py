"""A copy that was stopped: the same command finishes it, and another command is told apart from it."""
import signal

import pytest

from support import shop
from support.database import LEDGER, series
from support.interrupting import PAGES, SLOWLY, interrupt_copy, start_copy
from support.proxy import distant
from support.server import PASSWORD
from support.values import assert_same_rows, assert_same_tables

ring = pytest.mark.routes(ring=True)
SIZE = 200


@pytest.mark.core
def test_a_killed_copy_resumes_to_the_same_database(migrate, source, target):
    shop.create(source, SIZE)
    interrupt_copy(migrate, source, target)
    interrupt_copy(migrate, source, target, "--jobs", 1)
    result = migrate("copy", source, target, *PAGES, "--jobs", 3, "--json")
    assert {name: table["rows"] for name, table in result.tables.items()} == {
        name: source.count(name) for name in shop.TABLES}
    shop.assert_copied(source, target)


@pytest.mark.threads
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=["interrupt", "terminate"])
@ring
def test_a_signal_stops_the_copy_with_status_1(migrate, source, target, how):
    shop.create(source, SIZE)
    assert interrupt_copy(migrate, source, target, how=how).says("resume").status == 1
    migrate("copy", source, target, *PAGES)
    shop.assert_copied(source, target)


@pytest.mark.routes(source="mysql sqlite", target="postgresql")
def test_a_resume_leaves_committed_pages_alone(migrate, source, target):
    shop.create(source, SIZE)
    interrupt_copy(migrate, source, target, "--table", "purchase")
    versions = "SELECT id, xmin::text FROM purchase"
    before = set(target.rows(versions))
    migrate("copy", source, target, *PAGES, "--table", "purchase")
    assert 0 < len(before) < 3 * SIZE
    assert before < set(target.rows(versions))


@ring
def test_state_shows_and_clears_an_unfinished_copy(migrate, source, target):
    shop.create(source, SIZE)
    assert migrate("state", "show", target, "--json").json["runs"] == []
    interrupt_copy(migrate, source, target)
    assert PASSWORD not in repr(target.table_rows(LEDGER))
    assert len(migrate("state", "show", target, "--json").json["runs"]) == 1
    migrate("state", "show", target).says("copy", source.name)
    migrate("state", "clear", target)
    assert LEDGER not in target.tables()
    migrate("copy", source, target, *PAGES, status=2).says("--if-exists")


@ring
def test_a_resume_of_something_else_is_refused_with_the_difference(migrate, source, target, new_database):
    other = new_database(source.engine)
    for database in (source, other):
        shop.create(database, SIZE)
    interrupt_copy(migrate, source, target)
    before = target.contents()
    migrate("copy", other, target, *PAGES, status=2).says("source", "--restart")
    migrate("copy", source, target, *PAGES, "--exclude", "tag", status=2).says("tag", "--restart")
    migrate("copy", source, target, *PAGES, "--where", "1 = 0", status=2).says("--where")
    source.execute("ALTER TABLE tag ADD colour int")
    migrate("copy", source, target, *PAGES, status=2).says("tag", "colour")
    assert target.contents() == before
    migrate("copy", source, target, "--restart")
    shop.assert_copied(source, target)


@ring
def test_a_restart_discards_only_the_run_s_own_work(migrate, source, target):
    shop.create(source, SIZE)
    target.execute("CREATE TABLE bystander (n int)", "INSERT INTO bystander VALUES (1)")
    interrupt_copy(migrate, source, target)
    migrate("copy", source, target, "--restart", "--table", "tag", "--table", "purchase")
    assert target.tables() == ["bystander", "purchase", "tag"]
    assert_same_tables(source, target, ["purchase", "tag"])


@pytest.mark.routes(source="sqlite", target="postgresql")
def test_a_restart_drops_more_tables_than_postgresql_can_lock(migrate, source, private_server):
    target = private_server("postgresql", max_locks_per_transaction=10, max_connections=10).create_database()
    source.execute(*(f"CREATE TABLE t{n} (id integer PRIMARY KEY, word text UNIQUE, p int REFERENCES t{n // 2})"
                     for n in range(400)))
    (migrate.cwd / "fail.lua").write_text("return { after = 'SELECT 1 / 0' }")
    migrate("copy", source, target, "--jobs", 1, "--script", "fail.lua", status=1).says("division by zero")
    migrate("copy", source, target, "--restart", "--table", "t0")
    assert target.tables() == ["t0"]


def create_keyless(source, target):
    """The target's own rows equal some of the source's."""
    source.execute("CREATE TABLE t (id int PRIMARY KEY, n int)", f"INSERT INTO t SELECT n, n FROM {series(600)}")
    target.execute("CREATE TABLE t (id int, n int)", "INSERT INTO t VALUES (1, 1), (599, 0)")
    return target.table_rows("t")


@ring
def test_an_interrupted_append_repeats_no_row_and_loses_none_of_the_target_s(migrate, source, target):
    own = create_keyless(source, target)
    interrupt_copy(migrate, source, target, "--if-exists", "append")
    migrate("copy", source, target, *PAGES, "--if-exists", "append")
    assert_same_rows(source.table_rows("t") + own, target.table_rows("t"))


@pytest.mark.parametrize("option", [(), ("--restart",)], ids=["resume", "restart"])
@ring
def test_an_append_whose_source_changed_never_costs_the_target_its_own_rows(migrate, source, target, option):
    own = create_keyless(source, target)
    interrupt_copy(migrate, source, target, "--if-exists", "append")
    source.execute("UPDATE t SET n = -n")
    result = migrate("copy", source, target, *PAGES, "--if-exists", "append", *option, status=(0, 1, 2))
    assert set(own) <= set(target.table_rows("t"))
    if result.status == 0:
        assert_same_rows(source.table_rows("t") + own, target.table_rows("t"))


@ring
def test_a_resumed_truncate_does_not_empty_finished_pages_again(migrate, source, target):
    create_keyless(source, target)
    interrupt_copy(migrate, source, target, "--if-exists", "truncate")
    migrate("copy", source, target, *PAGES, "--if-exists", "truncate", "--assume-unchanged")
    assert_same_tables(source, target)


@ring
def test_replace_keeps_the_old_table_until_the_new_one_is_whole(migrate, source, target):
    own = create_keyless(source, target)
    interrupt_copy(migrate, source, target, "--if-exists", "replace")
    assert_same_rows(own, target.table_rows("t"))
    migrate("copy", source, target, *PAGES, "--if-exists", "replace")
    assert_same_tables(source, target)


def test_a_source_that_changed_between_runs_gives_its_later_moment(migrate, source, target):
    shop.create(source, SIZE)
    interrupt_copy(migrate, source, target, pages=30)
    source.execute("UPDATE purchase SET note = 'changed' WHERE id % 50 = 1", "DELETE FROM customer WHERE id % 40 = 2",
                   "UPDATE purchase SET id = -id WHERE id IN (5, 6)",
                   "UPDATE tag SET place = 900 - place WHERE place < 9",
                   "UPDATE visit SET page = 9 WHERE page = 1", "INSERT INTO wish (wording) VALUES ('new')",
                   "INSERT INTO customer (name) VALUES ('late')")
    migrate("copy", source, target, *PAGES)
    shop.assert_copied(source, target)


@pytest.mark.routes(source="postgresql sqlite", target="postgresql sqlite", unlike=True)
def test_rows_that_moved_in_the_source_are_neither_repeated_nor_lost(migrate, source, target):
    source.execute("CREATE TABLE keyed (k text PRIMARY KEY)", "CREATE TABLE heap (n int)",
                   f"INSERT INTO keyed SELECT 'k' || n FROM {series(900)}",
                   f"INSERT INTO heap SELECT n FROM {series(900)}",
                   "DELETE FROM keyed WHERE k LIKE '%1'", "DELETE FROM heap WHERE n % 3 = 0")
    interrupt_copy(migrate, source, target, pages=2)
    source.execute("VACUUM FULL" if source.engine == "postgresql" else "VACUUM")
    migrate("copy", source, target, *PAGES)
    assert_same_tables(source, target)


@pytest.mark.routes(source="mysql", target="postgresql sqlite")
def test_changed_pages_are_mended_where_the_engines_order_keys_differently(migrate, source, target):
    source.execute("CREATE TABLE t (k varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY, n int)",
                   f"INSERT INTO t SELECT CONCAT(ELT(1 + n % 4, 'a', 'B', 'é', 'Z'), n), n FROM {series(600)}")
    interrupt_copy(migrate, source, target, pages=12)
    source.execute("DELETE FROM t WHERE n % 100 < 2")
    migrate("copy", source, target, *PAGES)
    assert_same_tables(source, target)


@pytest.mark.routes(source="sqlite", target="postgresql")
def test_the_user_s_word_spares_the_check_of_finished_pages(migrate, source, target):
    source.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, n int)", f"INSERT INTO t SELECT n, 0 FROM {series(600)}")
    interrupt_copy(migrate, source, target)
    source.execute("UPDATE t SET n = 1")
    migrate("copy", source, target, *PAGES, "--assume-unchanged")
    assert target.count("t") == 600
    assert set(target.values("SELECT n FROM t")) == {0, 1}


@ring
def test_a_target_table_that_was_emptied_or_dropped_meanwhile_is_noticed(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY)", f"INSERT INTO t SELECT n FROM {series(600)}")
    interrupt_copy(migrate, source, target)
    target.execute("DELETE FROM t")
    if migrate("copy", source, target, *PAGES, status=(0, 1, 2)).status:
        migrate("copy", source, target, "--restart")
    assert_same_tables(source, target)


@ring
def test_a_second_run_on_the_same_tables_is_refused(migrate, source, target):
    shop.create(source, SIZE)
    run = start_copy(migrate, source, target, pages=1, pace=("--max-rows-per-second", 40))
    for command in (("copy", source, target, *PAGES), ("copy", source, target, "--restart"),
                    ("state", "clear", target)):
        migrate(*command, status=2).says("another")
    assert run.running
    run.kill()
    migrate("copy", source, target, *PAGES)
    shop.assert_copied(source, target)


@pytest.mark.routes(source="sqlite", target="mysql postgresql")
def test_an_unfinished_copy_does_not_hinder_one_of_other_tables(migrate, source, target):
    shop.create(source, SIZE)
    interrupt_copy(migrate, source, target, "--exclude", "tag")
    migrate("copy", source, target, "--table", "tag", *SLOWLY)
    migrate("copy", source, target, *PAGES, "--exclude", "tag")
    shop.assert_copied(source, target)


@pytest.mark.routes(source="postgresql sqlite", target="mysql")
def test_a_table_whose_checks_or_keys_the_plan_restates_can_be_resumed(migrate, source, target):
    if source.engine == "postgresql":
        source.execute("CREATE DOMAIN code AS varchar(9) CHECK (VALUE <> '')", "CREATE TABLE t (id int, word code)")
    else:
        source.execute("CREATE TABLE t (id int, word text)", "CREATE UNIQUE INDEX one ON t (word COLLATE NOCASE)")
    source.execute(f"INSERT INTO t SELECT n, 'w' || n FROM {series(600)}")
    interrupt_copy(migrate, source, target, pages=1)
    migrate("copy", source, target, *PAGES)
    assert_same_tables(source, target)


@pytest.mark.routes(source="mysql postgresql", target="postgresql")
def test_small_tables_are_checked_again_in_few_round_trips(migrate, source, target):
    tables = [f"t{number}" for number in range(150)]
    for table in tables:
        source.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, v text)", f"INSERT INTO {table} VALUES (1, '[]')")
    source.execute("UPDATE t99 SET v = '['")
    with distant(source, target) as (reading, writing):
        command = "copy", reading.url, writing.url, "--cast", "t99.v=json", "--jobs", 1
        migrate(*command, status=1)
        assert target.pages_done() > 100
        source.execute("UPDATE t99 SET v = '[]'", *(f"UPDATE {table} SET id = 2" for table in tables[1:]))
        reading.watch(None)
        writing.watch(None)
        output = migrate(*command).output
        assert max(reading.requests, writing.requests) < len(tables) * 0.8
    assert "t1 has changed" in output and "t0 has changed" not in output
    assert_same_tables(source, target, [table for table in tables if table != "t99"])
