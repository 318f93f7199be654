"""--every and --cron."""
import datetime
import json
import pathlib
import re
import signal
import time

import pytest

from support.interrupting import PAGES, SLOWLY
from support.syncing import add_events, assert_synced, create_events, ids

OFTEN = "--every", "50ms"

on_sqlite = pytest.mark.routes(source="sqlite", target="sqlite")


def start_sync(migrate, source, target, *options):
    run = migrate.start("sync", source, target, "--by", "id", *options)
    run.wait_until(lambda: run.so_far().stdout, "the first run has ended")
    return run


@pytest.mark.parametrize("schedule", [OFTEN, ("--cron", "* * * * * ?")])
@on_sqlite
def test_a_sync_repeats_until_it_is_stopped_and_tells_only_of_news(migrate, source, target, schedule):
    create_events(source, rows=2)
    run = start_sync(migrate, source, target, *schedule, "--json")
    add_events(source, 3)
    run.wait_until(lambda: run.so_far().stdout.count("\n") == 2)
    lines = run.kill(signal.SIGTERM, status=0).stdout.splitlines()
    assert [json.loads(line)["tables"][0]["rows"] for line in lines] == [2, 1]
    assert_synced(source, target)


@on_sqlite
def test_a_schedule_tells_once_of_a_table_that_has_vanished(migrate, source, target):
    create_events(source, rows=2)
    source.execute("CREATE TABLE brief (id int PRIMARY KEY)")
    run = start_sync(migrate, source, target, *OFTEN)
    source.execute("DROP TABLE brief")
    run.wait_until(lambda: "brief is gone" in run.so_far().stdout)
    add_events(source, 3)
    run.wait_until(lambda: ": t 1" in run.so_far().stdout)
    assert run.kill(signal.SIGTERM, status=0).stdout.count("brief is gone") == 1


@pytest.mark.routes(source="sqlite", target="postgresql")
def test_a_lookup_table_is_replaced_again_and_again(migrate, source, target):
    create_events(source, rows=3)
    migrate("copy", source, target, *OFTEN, status=2).says("--if-exists")
    run = migrate.start("copy", source, target, *OFTEN, "--if-exists", "replace")
    run.wait_until(lambda: "t" in target.tables() and ids(target) == [1, 2, 3])
    source.execute("DELETE FROM t WHERE id = 2")
    run.wait_until(lambda: ids(target) == [1, 3])
    run.kill(signal.SIGINT, status=0)
    assert ids(target) == [1, 3]


@pytest.mark.routes(source="sqlite", target="postgresql")
def test_a_signal_stops_a_long_run_which_then_resumes(migrate, source, target):
    create_events(source, rows=20_000)
    run = migrate.start("sync", source, target, "--by", "id", *OFTEN, "--page-rows", 200, *SLOWLY)
    run.wait_until(lambda: target.pages_done() >= 1)
    run.kill(signal.SIGTERM, status=0)
    assert target.count("t") < 20_000
    migrate("sync", source, target, "--by", "id")
    assert_synced(source, target)


@pytest.mark.parametrize("end", ["source", "target"])
def test_an_outage_longer_than_the_retries_is_ridden_out(migrate, new_database, private_server, end):
    server = private_server("postgresql")
    source, target = (server.create_database(), new_database("sqlite"))[::1 if end == "source" else -1]
    create_events(source, rows=1)
    run = start_sync(migrate, source, target, *OFTEN, "--retries", 0)
    server.stop(crash=True)
    run.wait_until(lambda: run.so_far().stderr.count("at the next run") >= 2)
    server.start()
    source.disconnect()
    add_events(source, 2)
    run.wait_until(lambda: ids(target) == [1, 2])
    run.kill(signal.SIGTERM, status=0)


@pytest.mark.routes(source="mysql", target="sqlite")
def test_a_login_that_is_refused_for_a_while_is_ridden_out(migrate, source, target):
    create_events(source, rows=1)
    run = start_sync(migrate, source.reader_url(), target, *OFTEN)
    source.execute(f"ALTER USER {source.reader} ACCOUNT LOCK")
    run.wait_until(lambda: "at the next run" in run.so_far().stderr)
    add_events(source, 2)
    source.execute(f"ALTER USER {source.reader} ACCOUNT UNLOCK")
    run.wait_until(lambda: ids(target) == [1, 2])
    run.kill(signal.SIGTERM, status=0)


@on_sqlite
def test_a_database_that_is_down_does_not_hold_up_the_others(migrate, source, target):
    create_events(source, keyed=False, rows=1)
    listed = migrate.write("databases", f"up = {source}\ndown = sqlite:absent.db\n")
    run = migrate.start("copy", source, target, "--each-file", listed, "--if-exists", "append", *OFTEN)
    run.wait_until(lambda: run.so_far().stdout.count("not done: down") >= 2)
    run.kill(signal.SIGTERM, status=0)
    assert target.count("t") >= 2


@pytest.mark.routes(source="postgresql", target="sqlite")
def test_what_waiting_cannot_mend_ends_the_schedule(migrate, source, target):
    migrate("sync", source.url_with(user="nobody"), target, "--by", "id", *OFTEN, status=2).says("cannot connect")
    create_events(source, rows=1)
    run = start_sync(migrate, source, target, *OFTEN)
    source.execute("ALTER TABLE t DROP n")
    run.wait(status=1).says("t.n is gone")


@pytest.mark.routes(source="sqlite", target="postgresql")
def test_two_syncs_of_a_table_never_overlap(migrate, source, target):
    create_events(source, keyed=False, rows=5000)
    run = migrate.start("sync", source, target, "--by", "id", *PAGES, *SLOWLY)
    run.wait_until(lambda: "t" in target.tables())
    migrate("sync", source, target, "--by", "id", status=2).says("another run")


@pytest.mark.parametrize("option, text, words", [
    ("--every", "soon", "60s"), ("--every", "5 weeks", "5m"), ("--cron", "* * * *", "4 fields"),
    ("--cron", "0 24 * * *", "hour"), ("--cron", "*/0 * * * *", "step"), ("--cron", "0 0 30 FEB *", "no day"),
    ("--cron", "0 0 0 ? * 2", "MON-FRI"), ("--cron", "0 0 15W * *", "15W"), ("--cron", "1,,2 * * * *", "minute")])
def test_a_wrong_schedule_is_refused(migrate, option, text, words):
    migrate("sync", "a.db", "b.db", "--by", "id", option, text, status=2).says(option, words)


def next_runs(migrate, expression, start, zone, count):
    """The moments that the program's own calendar gives, which a job file can ask it for."""
    job = migrate.write("job.lua", f"""
        local after, moment = require("migrate.cli.cron").parse "{expression}", {int(start.timestamp())}
        for _ = 1, {count} do
          moment = after(moment)
          print(os.date("%a %m-%d %H:%M:%S %z", moment))
        end""")
    return migrate("run", job, env={"TZ": zone}, status=2).stderr.splitlines()[:count]


BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"


@pytest.mark.parametrize("expression, start, expected", [
    ("*/20 9-17 * * 1-5", "2024-01-05 17:30+01:00", ["Fri 01-05 17:40:00 +0100", "Mon 01-08 09:00:00 +0100"]),
    ("0 0 13 * 7", "2024-01-08 00:00+01:00", ["Sat 01-13 00:00:00 +0100", "Sun 01-14 00:00:00 +0100"]),
    ("30 0/45 6 ? * sat-mon *", "2024-01-08 06:10+01:00", ["Mon 01-08 06:45:30 +0100", "Sat 01-13 06:00:30 +0100"]),
    ("0 0 12 L feb,JUL ?", "2024-01-01 00:00+01:00", ["Thu 02-29 12:00:00 +0100", "Wed 07-31 12:00:00 +0200"]),
    ("0 0 0 13 * FRI", "2024-01-01 00:00+01:00", ["Fri 09-13 00:00:00 +0200", "Fri 12-13 00:00:00 +0100"]),
    ("@daily", "2024-03-30 12:00+01:00", ["Sun 03-31 00:00:00 +0100", "Mon 04-01 00:00:00 +0200"]),
    ("30 2 * * *", "2024-03-30 12:00+01:00", ["Sun 03-31 03:00:00 +0200", "Mon 04-01 02:30:00 +0200"]),
    ("30 2 * * *", "2024-10-26 12:00+02:00", ["Sun 10-27 02:30:00 +0200", "Mon 10-28 02:30:00 +0100"]),
    ("30 * * * *", "2024-10-27 02:00+02:00", ["Sun 10-27 02:30:00 +0200", "Sun 10-27 02:30:00 +0100"]),
    ("0 * * * *", "2024-03-31 01:30+01:00", ["Sun 03-31 03:00:00 +0200", "Sun 03-31 04:00:00 +0200"])])
def test_cron_follows_the_local_calendar(migrate, expression, start, expected):
    assert next_runs(migrate, expression, datetime.datetime.fromisoformat(start), BERLIN, 2) == expected


def resident_kilobytes(run):
    return int(re.search(r"VmRSS:\s*(\d+)", pathlib.Path(f"/proc/{run.process.pid}/status").read_text())[1])


@pytest.mark.long
@pytest.mark.routes(source="mysql", target="sqlite")
def test_memory_stays_flat_over_ten_thousand_polls(migrate, source, target):
    create_events(source)
    run = start_sync(migrate, source, target, "--every", "0s")
    sizes = []

    def polls():
        return int(source.rows("SHOW GLOBAL STATUS LIKE 'Connections'")[0][1])
    before, row = polls(), 1000
    for goal in 1000, 10_000:
        while polls() - before < goal:
            assert run.running, run.describe()
            add_events(source, row := row + 1)
            time.sleep(0.1)
        sizes.append(resident_kilobytes(run))
    print("resident kilobytes after 1,000 and 10,000 polls:", sizes)
    assert sizes[1] <= sizes[0] + 2048
