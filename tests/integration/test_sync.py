"""What `sync` and `state` do; test_sync_marks.py has the rows that a plain maximum would lose."""
import pytest

from support import exports, extremes
from support.database import series
from support.interrupting import PAGES, SLOWLY
from support.proxy import distant
from support.syncing import (MANY, add_event, add_events, assert_synced, create_events, exported_ids, ids, ledger,
                             remembered, stamp, sync)
from support.values import assert_same_rows, assert_same_tables
from support.waiting import wait_until

one_route = pytest.mark.routes(source="sqlite", target="postgresql")


@pytest.mark.core
@pytest.mark.routes(ring=True)
def test_the_first_run_copies_and_later_ones_move_what_is_new_or_changed(migrate, source, target):
    create_events(source)
    assert sync(migrate, source, target, "at") == MANY
    assert target.primary_key("t") == ["id"]
    add_events(source, 1000, 3)
    source.execute(f"UPDATE t SET n = 5, at = {stamp(source, 2000)} WHERE id = 1")
    assert sync(migrate, source, target, "at") == 4
    before = ledger(target)
    assert sync(migrate, source, target, "at") == 0
    assert ledger(target) == before
    assert remembered(target) < MANY
    assert_synced(source, target)


@pytest.mark.parametrize("kind", exports.READABLE)
@pytest.mark.routes(source="sqlite")
def test_files_gain_a_part_only_when_there_are_new_rows(migrate, source, kind):
    create_events(source, rows=5)
    table, out = migrate.cwd / "out" / "t", f"{kind}:out"
    sync(migrate, source, out, "id")
    add_events(source, 6, 2)
    source.execute("UPDATE t SET n = 1")
    assert sync(migrate, source, out, "id") == 2
    before = exports.parts(table), (table.parent / ".manifest.json").stat().st_mtime_ns
    assert sync(migrate, source, out, "id") == 0
    assert (exports.parts(table), (table.parent / ".manifest.json").stat().st_mtime_ns) == before
    assert [exports.numbers(part, "id") for part in before[0]] == [[1, 2, 3, 4, 5], [6, 7]]


@pytest.mark.routes(source="mysql postgresql sqlite", target="sqlite")
def test_several_columns_compare_as_a_tuple(migrate, source, target):
    source.execute("CREATE TABLE t (batch int NOT NULL, line int NOT NULL)",
                   f"INSERT INTO t SELECT 1, n FROM {series(MANY)}")
    sync(migrate, source, target, "batch,line")
    source.execute(f"INSERT INTO t VALUES (1, {MANY + 1}), (2, 1)")
    assert sync(migrate, source, target, "batch,line") == 2
    assert_synced(source, target)


@pytest.mark.core
@pytest.mark.routes(target="sqlite")
def test_a_query_is_upserted_by_its_key(migrate, source, target):
    create_events(source, rows=3)
    source.execute("CREATE TABLE words (n int PRIMARY KEY, word varchar(9))",
                   "INSERT INTO words VALUES (0, 'no'), (1, 'yes')")
    query = "SELECT t.id, t.at, w.word FROM t JOIN words w ON w.n = t.n"
    options = "--query", query, "--into", "said", "--key", "id"
    sync(migrate, source, target, "at", *options)
    source.execute(f"UPDATE t SET n = 1, at = {stamp(source, 9)} WHERE id = 2")
    assert sync(migrate, source, target, "at", *options) == 1
    assert_same_rows([(1, "no"), (2, "yes"), (3, "no")], target.rows("SELECT id, word FROM said"))
    assert [index.columns for index in target.indexes("said")] == [("id",)]


@pytest.mark.routes(source="mysql postgresql")
def test_a_query_that_shows_the_clock_repeats_no_row(migrate, source):
    create_events(source, rows=3)
    options = "--query", "SELECT id, CURRENT_TIMESTAMP(6) AS fetched, at FROM t", "--into", "t"
    sync(migrate, source, "jsonl:out", "at", *options)
    add_event(source, 4, 3)
    assert [sync(migrate, source, "jsonl:out", "at", *options) for _ in range(2)] == [1, 0]
    assert exported_ids(migrate) == [1, 2, 3, 4]


@pytest.mark.parametrize("keyed", [True, False])
@pytest.mark.routes(target="postgresql")
def test_each_database_has_its_own_mark(migrate, new_database, target, keyed):
    shops = [new_database("mysql", f"{target.name}_{number}") for number in (1, 2)]
    for shop, rows in zip(shops, (9, 2)):
        create_events(shop, keyed, rows)
    options = "--each", f"{target.name}_*"
    assert sync(migrate, shops[0], target, "id", *options) == 11
    before = ledger(target)
    assert sync(migrate, shops[0], target, "id", *options) == 0
    assert ledger(target) == before
    for shop in shops:
        shop.execute("ALTER TABLE t ADD more int")
    add_events(shops[1], 3)
    assert sync(migrate, shops[0], target, "id", *options) == 1
    migrate("state", "clear", target)
    sync(migrate, shops[0], target, "id", *options)
    assert_same_rows([(shop.name, id) for shop in shops for id in ids(shop)],
                     target.rows("SELECT source_database, id FROM t"))


@pytest.mark.core
@pytest.mark.parametrize("by, start, first",
                         [("id", "3", [4, 5]), ("at", "2024-01-01T00:00:04", [5]), ("at", "now", [])])
@pytest.mark.routes(target="sqlite")
def test_a_start_leaves_out_the_earlier_rows(migrate, source, target, by, start, first):
    create_events(source, rows=5)
    sync(migrate, source, target, by, "--start-after", start)
    assert ids(target) == first
    add_events(source, 6)
    assert sync(migrate, source, target, by) == 1
    assert ids(target) == first + [6]


@pytest.mark.core
@pytest.mark.parametrize("keyed", [True, False])
@pytest.mark.routes(ring=True)
def test_an_added_column_is_added_in_the_target(migrate, source, target, keyed):
    create_events(source, keyed)
    sync(migrate, source, target, "at")
    source.execute("ALTER TABLE t ADD word varchar(9)", "ALTER TABLE t ADD size int NOT NULL DEFAULT 7",
                   f"INSERT INTO t VALUES (1000, {stamp(source, MANY)}, 0, 'new', 8)")
    if keyed:
        source.execute("UPDATE t SET word = 'filled' WHERE id = 1")
    sync(migrate, source, target, "at")
    assert_synced(source, target)
    assert sync(migrate, source, target, "at") == 0


@pytest.mark.parametrize("kind", exports.READABLE)
@pytest.mark.routes(source="sqlite", target="sqlite")
def test_an_export_that_gained_a_column_loads_back(migrate, source, target, kind):
    create_events(source, rows=2)
    sync(migrate, source, f"{kind}:out", "id")
    source.execute("ALTER TABLE t ADD word text", "INSERT INTO t VALUES (3, NULL, 0, 'new')")
    assert sync(migrate, source, f"{kind}:out", "id") == 1
    migrate("copy", f"{kind}:out", target)
    assert_same_tables(source, target)


@pytest.mark.parametrize("change, words", [("DROP COLUMN n", ["t.n", "gone"]), ("RENAME n TO m", ["t.n", "gone"]),
                                           ("ALTER n TYPE text", ["t.n", "integer", "text"]),
                                           ("DROP CONSTRAINT t_pkey", ["the key id"])])
@pytest.mark.routes(source="postgresql", target="sqlite")
def test_any_other_change_of_schema_stops_it(migrate, source, target, change, words):
    create_events(source, rows=2)
    sync(migrate, source, target, "at")
    add_events(source, 3)
    source.execute(f"ALTER TABLE t {change}")
    migrate("sync", source, target, "--by", "at", status=2).says(*words, "--restart")
    assert ids(target) == [1, 2]
    sync(migrate, source, target, "at", "--restart", "--if-exists", "replace")
    assert_synced(source, target)


@pytest.mark.routes(ring=True)
def test_a_new_table_is_copied_while_the_others_are_polled(migrate, source, target):
    create_events(source, rows=2)
    source.execute("CREATE VIEW v AS SELECT id FROM t")
    sync(migrate, source, target, "id")
    add_events(source, 3)
    source.execute("CREATE TABLE later (id int PRIMARY KEY, t_id int, FOREIGN KEY (t_id) REFERENCES t (id))",
                   "INSERT INTO later VALUES (1, 3)")
    result = migrate("sync", source, target, "--by", "id", "--json")
    assert {name: table["rows"] for name, table in result.tables.items()} == {"t": 1, "later": 1}
    assert_synced(source, target)


@pytest.mark.routes(source="sqlite", target="sqlite")
def test_a_table_may_vanish_just_after_the_catalog_was_read(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE brief (id int PRIMARY KEY)")
    migrate("sync", source, target, "--by", "id")
    drop = f"sqlite3 {source.path} 'DROP TABLE IF EXISTS brief'"
    script = migrate.write("late.lua", f'return {{ schema = function() os.execute "{drop}" end }}')
    assert "brief is gone" in migrate("sync", source, target, "--by", "id", "--script", script).output


@pytest.mark.routes(source="sqlite", target="sqlite")
def test_a_column_that_vanishes_just_then_is_not_read_as_its_name(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, n text)", "INSERT INTO t VALUES (1, 'one')")
    migrate("sync", source, target, "--by", "id")
    source.execute("INSERT INTO t VALUES (2, 'two')")
    drop = f"sqlite3 {source.path} 'ALTER TABLE t DROP n'"
    script = migrate.write("late.lua", f'return {{ schema = function() os.execute "{drop}" end }}')
    migrate("sync", source, target, "--by", "id", "--script", script, status=(1, 2)).says("t.n is gone")
    assert target.values("SELECT n FROM t") == ["one"]


@pytest.mark.routes(source="sqlite postgresql", target="sqlite")
def test_a_table_that_has_vanished_is_noted_by_the_syncs_that_selected_it(migrate, source, target):
    source.execute(*(f"CREATE TABLE {name} (id int PRIMARY KEY)" for name in ("log_a", "log_b", "other")),
                   "INSERT INTO log_b VALUES (1)", "CREATE VIEW log_view AS SELECT id FROM other")
    migrate("sync", source, target, "--by", "id", "--table", "log_?", "--table", "other", "--table", "log_view")
    source.execute("DROP TABLE log_b")

    def gone(*options):
        lines = migrate("sync", source, target, "--by", "id", *options).stdout.splitlines()
        return [line.split()[0] for line in lines if "is gone" in line]
    assert gone() == gone("--table", "log_*") == ["log_b"]
    assert gone("--table", "other") == gone("--exclude", "log_b") == []
    assert target.rows("SELECT id FROM log_b") == [(1,)]


@pytest.mark.routes(source="postgresql", target="postgresql")
def test_foreign_keys_hold_for_an_account_that_cannot_set_them_aside(migrate, source, target):
    source.execute("CREATE TABLE z_parent (id int PRIMARY KEY, v int, boss int REFERENCES z_parent)",
                   "CREATE TABLE child (id int PRIMARY KEY, v int, parent int REFERENCES z_parent)",
                   "INSERT INTO z_parent VALUES (1, 1, NULL)")
    url = target.reader_url()
    target.execute(f"GRANT CREATE ON SCHEMA public TO {target.reader}")
    sync(migrate, source, url, "v")
    source.execute("INSERT INTO z_parent VALUES (2, 2, NULL)", "UPDATE z_parent SET boss = 2 WHERE id = 1",
                   "INSERT INTO child VALUES (1, 1, 2)")
    assert sync(migrate, source, url, "v") == 3
    assert_synced(source, target)
    assert len(target.foreign_keys("z_parent")) == 1


@pytest.mark.routes(source="mysql", target="mysql")
def test_the_sources_triggers_do_not_stamp_the_rows_again(migrate, source, target):
    create_events(source, rows=1)
    source.execute("CREATE TRIGGER stamping BEFORE INSERT ON t FOR EACH ROW SET NEW.at = NOW(6)")
    assert "stamping" in migrate("sync", source, target, "--by", "at", "--json").not_carried
    add_events(source, 2)
    sync(migrate, source, target, "at")
    assert_synced(source, target)


@pytest.mark.core
@pytest.mark.parametrize("keyed", [True, False])
@pytest.mark.routes(source="sqlite")
def test_state_shows_the_mark_and_clears_it_without_repeating_rows(migrate, source, target, keyed):
    create_events(source, keyed)
    sync(migrate, source, target, "id")
    add_events(source, 801, 2)
    sync(migrate, source, target, "id")
    (table,) = migrate("state", "show", target, "--json").json["runs"][0]["tables"]
    assert (table["by"], table["mark"], table["rows"], table["last_rows"]) == ("id", "802", MANY + 2, 2)
    migrate("state", "show", target).says("sync", "802", table["last_run"])
    migrate("state", "clear", target)
    migrate("state", "show", target).says("nothing is recorded")
    add_event(source, 0, 0)
    assert sync(migrate, source, target, "id") == (MANY + 3 if keyed else 1)
    assert sync(migrate, source, target, "id") == 0
    assert_synced(source, target)


@pytest.mark.routes(source="sqlite")
def test_clearing_keeps_the_history_that_files_hold(migrate, source):
    create_events(source, rows=3)
    sync(migrate, source, "avro:out", "at")
    migrate("state", "clear", "avro:out")
    source.execute("DELETE FROM t WHERE id = 1")
    add_events(source, 4)
    assert sync(migrate, source, "avro:out", "at") == 1
    assert exported_ids(migrate) == [1, 2, 3, 4]


@pytest.mark.parametrize("keyed", [True, False])
@pytest.mark.routes(source="mysql", target="postgresql")
def test_a_killed_first_run_resumes_though_the_source_has_changed(migrate, source, target, keyed):
    create_events(source, keyed)
    run = migrate.start("sync", source, target, "--by", "at", *PAGES, *SLOWLY)
    run.wait_until(lambda: target.pages_done() >= 2 if keyed else "t" in target.tables())
    run.kill()
    add_events(source, 1000, 2)
    sync(migrate, source, target, "at")
    add_event(source, 2000, 1001)
    assert sync(migrate, source, target, "at") == 1
    assert_synced(source, target)


@pytest.mark.routes(source="sqlite")
def test_the_targets_counter_keeps_up(migrate, source, target):
    source.execute("CREATE TABLE t (id <serial>, n int)", "INSERT INTO t (n) VALUES (0)")
    sync(migrate, source, target, "id")
    source.execute("INSERT INTO t VALUES (9, 0)")
    sync(migrate, source, target, "id")
    target.execute("INSERT INTO t (n) VALUES (1)")
    assert ids(target) == [1, 9, 10]


@pytest.mark.routes(source="sqlite", target="mysql")
def test_a_table_without_transactions_gets_no_row_twice(migrate, source, target):
    create_events(source, keyed=False, rows=1)
    sync(migrate, source, target, "id")
    target.execute("ALTER TABLE t ENGINE=MyISAM")
    add_events(source, 2, 20_000)
    run = migrate.start("sync", source, target, "--by", "id", "--max-rows-per-second", 10_000)
    run.wait_until(lambda: target.value("SELECT COUNT(*) FROM _migrate_ledger WHERE value LIKE '%cleared%'"))
    run.wait_until(lambda: "LOAD DATA" in str(target.rows("SHOW PROCESSLIST")) or target.count("t") > 1)
    run.kill()
    sync(migrate, source, target, "id")
    assert_synced(source, target)


@one_route
def test_unfit_rows_stop_it_or_are_set_aside_once(migrate, source, target):
    create_events(source, rows=1)
    sync(migrate, source, target, "id")
    source.execute("INSERT INTO t VALUES (2, NULL, 'many'), (3, NULL, 3)")
    migrate("sync", source, target, "--by", "id", status=1).says("id=2", "many")
    assert sync(migrate, source, target, "id", "--max-rejects", 1, status=3) == 1
    add_events(source, 4)
    assert sync(migrate, source, target, "id", "--max-rejects", 1) == 1
    assert [line["row"]["id"] for line in migrate.rejects()] == [2]
    assert ids(target) == [1, 3, 4]


@one_route
def test_a_table_that_exists_is_filled_only_when_asked(migrate, source, target):
    create_events(source, rows=2)
    target.execute("CREATE TABLE t (id int, at timestamp, n int)")
    migrate("sync", source, target, "--by", "at", status=2).says("already has", "--if-exists")
    sync(migrate, source, target, "at", "--if-exists", "append")
    source.execute(f"UPDATE t SET n = 1, at = {stamp(source, 9)} WHERE id = 1")
    sync(migrate, source, target, "at")
    assert_same_rows([(1, 0), (1, 1), (2, 0)], target.rows("SELECT id, n FROM t"))


@one_route
def test_another_source_or_other_settings_are_refused(migrate, new_database, source, target):
    other = new_database("sqlite")
    for database in source, other:
        create_events(database, rows=2)
    sync(migrate, source, target, "id")
    migrate("sync", other, target, "--by", "id", status=2).says(source.name, "--each")
    migrate("sync", source, target, "--by", "at", status=2).says('--by "id"')
    migrate("sync", source, target, "--by", "id", "--where", "n = 0", status=2).says("no --where")
    target.execute("DROP TABLE t")
    add_events(source, 3)
    migrate("sync", source, target, "--by", "id", status=2).says("is gone", "--restart")
    assert sync(migrate, source, target, "id", "--restart") == 3


@pytest.mark.routes(source="postgresql", target="sqlite")
def test_what_cannot_be_synced_is_refused_before_anything_is_written(migrate, source, target):
    source.execute("CREATE TABLE t (id int, updated timestamp, flag boolean)")
    for options, words in [((), ["--by"]), (("--by", "update"), ["did you mean updated"]),
                           (("--by", "flag"), ["boolean"]),
                           (("--by", "id", "--start-after", "1; DROP"), ["a number"]),
                           (("--by", "updated", "--start-after", "yesterday"), ["2024-01-31"])]:
        migrate("sync", source, target, *options, status=2).says(*words)
    assert target.tables() == []
    migrate("sync", source, "csv:t.csv", "--by", "id", status=2).says("directory")
    migrate("sync", f"csv:{migrate.write('in.csv', 'id')}", target, "--by", "id", status=2).says("cannot be polled")


@pytest.mark.routes(source="mysql postgresql", target="mysql postgresql", unlike=True)
@pytest.mark.parametrize("key, by", [("<serial>", "id"), ("int", "at")])
def test_a_poll_takes_no_round_trip_for_each_table(migrate, source, target, key, by):
    tables = [f"t{number}" for number in range(120)]

    def add(table, first, count):
        source.execute(f"INSERT INTO {table} SELECT n + {first}, {stamp(source, f'n + {first}')}, n / 3e0 "
                       f"FROM {series(5)} WHERE n <= {count}")

    def poll(*options):
        with distant(source, target) as (reading, writing):
            rows = sync(migrate, reading.url, writing.url, by, *options)
            assert max(reading.requests, writing.requests) < len(tables) * 0.6
        return rows

    for number, table in enumerate(tables):
        source.execute(f"CREATE TABLE {table} (id {key}, at <datetime>, v float(24))")
        add(table, 1, number % 5)
    sync(migrate, source, target, by)
    assert poll() == 0
    for table in tables:
        add(table, 0, 1)
        add(table, 10, 2)
    assert poll() == 3 * len(tables)
    if by == "at":
        target.execute(*(f"DELETE FROM {table} WHERE id = 11" for table in tables))
        assert poll("--restart") == len(tables)
    assert_same_tables(source, target, tables)


@pytest.mark.routes(source="mysql postgresql", target="mysql postgresql", unlike=True)
def test_a_distant_target_takes_small_and_large_deliveries_in_order(migrate, source, target):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, code int UNIQUE, pad varchar(200))",
                   "INSERT INTO t VALUES (1, 12000, '')")
    sync(migrate, source, target, "id")
    source.execute("UPDATE t SET code = 0",
                   f"INSERT INTO t SELECT n + 1, n, REPEAT('x', 200) FROM {series(12000)}")
    requests = []
    with distant(target, sslmode="disable") as (writing,):
        writing.watch(lambda number, data, link: requests.append(data))
        assert sync(migrate, source, writing.url, "id") == 12001
    assert any(b"COMMIT" in request for request in requests)
    assert not any(b"SAVEPOINT piece" in request for request in requests)
    assert_synced(source, target)


@pytest.mark.routes(source="mysql postgresql", target="mysql postgresql", unlike=True)
@pytest.mark.parametrize("rows", [2, 3000])
def test_a_distant_target_s_refusal_is_traced_to_its_row(migrate, source, target, rows):
    for table in "abcd":
        source.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, pad varchar(200))")
    sync(migrate, source, target, "id")
    target.execute("ALTER TABLE b ADD CHECK (id <> 2)")
    for table in "abcd":
        source.execute(f"INSERT INTO {table} SELECT n, REPEAT('x', 200) FROM {series(rows if table == 'c' else 2)}")
    with distant(target) as (writing,):
        migrate("sync", source, writing.url, "--by", "id", status=1).says("b: ", "id=2")
        assert target.count("a") == 0
        assert sync(migrate, source, writing.url, "id", "--max-rejects", 1, status=3) == rows + 5
    assert [(line["table"], line["row"]["id"]) for line in migrate.rejects()] == [("b", 2)]
    assert_same_tables(source, target, list("acd"))


@pytest.mark.routes(source="mysql", target="sqlite")
def test_tables_share_the_connection_that_looks_for_uncommitted_rows(migrate, source, target):
    for table in "abcd":
        source.execute(f"CREATE TABLE {table} (id int PRIMARY KEY)", f"INSERT INTO {table} VALUES (0)")
    source.create_reader([])
    with distant(source, user=source.reader) as (reading,):
        sync(migrate, reading.url, target, "id", "--lag", 0)
        for table in "abcd":
            source.execute(f"INSERT INTO {table} SELECT n FROM {series(MANY)}")
        before = len(reading.links)
        assert sync(migrate, reading.url, target, "id", "--lag", 0) == 4 * MANY
        assert len(reading.links) - before == 2


@pytest.mark.routes(source="mysql", like=True)
def test_a_row_has_one_fingerprint_whether_its_table_is_read_alone_or_with_others(migrate, source, target):
    """The first comes by the binary protocol, and the second as text."""
    source.execute("SET sql_mode = 'ALLOW_INVALID_DATES'")
    source.execute("CREATE TABLE lax (id int PRIMARY KEY, a date, b datetime(2), c double zerofill)",
                   "INSERT INTO lax VALUES (1, '0000-00-00', '2023-02-30 01:02:03.04', 1.5), (2, '2024-00-01', 0, 0)")
    tables = ["lax", *extremes.create(source)]
    sync(migrate, source, target, "id")
    assert [table for table in tables if sync(migrate, source, target, "id", "--table", table)] == []


@one_route
@pytest.mark.parametrize("before", [0, 100])
def test_a_small_table_that_gains_many_rows_is_not_scanned_for_each(migrate, source, target, before):
    create_events(source, rows=before)
    sync(migrate, source, target, "id")
    add_events(source, before + 1, 3000)
    assert sync(migrate, source, target, "id") == 3000
    counter = "SELECT {} FROM pg_stat_user_tables WHERE relname = 't'".format
    wait_until(lambda: target.value(counter("n_tup_ins")) == before + 3000, "the server's counts")
    assert target.value(counter("seq_scan")) < 20
