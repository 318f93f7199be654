"""Lost connections, restarts, full disks, timeouts and kills, at every step of a copy."""
import random
import subprocess
import time

import pytest

from support import shop
from support.database import series
from support.interrupting import PAGES, start_copy
from support.mysql import IS_MARIADB
from support.proxy import Proxy
from support.structure import assert_same_database
from support.values import assert_same_tables

SERVERS = "mysql postgresql"
long = pytest.mark.long


def create_small_shop(source):
    shop.create(source, 15)
    source.execute("CREATE VIEW names AS SELECT name FROM customer")


def empty(target):
    target.drop()
    target.create()


def assert_whole(source, target):
    shop.assert_copied(source, target)
    assert target.count("names") == source.count("names")


class Steps:
    """Copies through a proxy in front of one end, in order to act at its Nth request."""

    def __init__(self, migrate, source, target, proxy, end, mode):
        self.migrate, self.source, self.target, self.proxy, self.mode = migrate, source, target, proxy, mode
        ends = [database.url_with(port=proxy.port) if database is end else database for database in (source, target)]
        self.command = ("copy", *ends, *PAGES, "--jobs", 2, "--if-exists", mode)
        self.prepare(None)
        migrate(*self.command)
        self.count = proxy.requests

    def prepare(self, on_request):
        self.proxy.watch(None)
        empty(self.target)
        if self.mode != "fail":
            self.migrate("copy", self.source, self.target)
            self.target.execute("UPDATE purchase SET quantity = -1")
        self.proxy.watch(on_request)

    def finish(self):
        """The same command ends the job. A run that had done its last step finds its own tables in the way."""
        self.proxy.watch(None)
        result = self.migrate(*self.command, status=(0, 2))
        assert result.status == 0 or result.says("--if-exists")
        assert_whole(self.source, self.target)

    def sample(self, size):
        chance = random.Random(self.count)
        return sorted(chance.sample(range(1, self.count + 1), min(size or self.count, self.count)))


SAMPLES = pytest.mark.parametrize("size", [4, pytest.param(None, marks=long)], ids=["some", "each"])


@SAMPLES
@pytest.mark.parametrize("mode", ["fail", "replace", pytest.param("truncate", marks=long)])
@pytest.mark.routes(source="sqlite", target=SERVERS)
def test_a_kill_at_any_step_loses_and_repeats_nothing(migrate, source, target, mode, size):
    create_small_shop(source)
    with Proxy(target.server) as proxy:
        steps = Steps(migrate, source, target, proxy, target, mode)
        for step in steps.sample(size):
            def kill(number, data, link):
                if number == step:
                    print(f"killed at request {step}: {data[:200]}")
                    migrate.runs[-1].process.kill()
            steps.prepare(kill)
            migrate(*steps.command, status=(0, -9))
            steps.finish()


@SAMPLES
@pytest.mark.threads
@pytest.mark.parametrize("end", ["source", "target"])
@pytest.mark.routes(source=SERVERS, target=SERVERS, unlike=True)
def test_a_connection_lost_at_any_step_is_retried(migrate, source, target, end, size):
    create_small_shop(source)
    failing = source if end == "source" else target
    with Proxy(failing.server) as proxy:
        steps = Steps(migrate, source, target, proxy, failing, "fail")
        for step in steps.sample(size):
            def cut(number, data, link):
                if number == step:
                    print(f"cut at request {step}: {data[:200]}")
                    link.cut_after_request() if step % 2 else link.cut()
            steps.prepare(cut)
            if migrate(*steps.command, status=(0, 2)).status:
                assert target.tables() == []
            else:
                assert_whole(source, target)


@pytest.mark.routes(source="sqlite", target=SERVERS)
def test_a_commit_whose_answer_is_lost_is_not_repeated(migrate, source, target):
    source.execute("CREATE TABLE t (n int)", f"INSERT INTO t SELECT n % 9 FROM {series(200)}")
    commits = []

    def lose_answer(number, data, link):
        if b"COMMIT" in data.upper():
            commits.append(number)
            if len(commits) in (2, 4, 6):
                link.cut_after_request()
    with Proxy(target.server) as proxy:
        proxy.watch(lose_answer)
        plain = {"ssl-mode": "DISABLED"} if target.engine == "mysql" else {}
        migrate("copy", source, target.url_with(port=proxy.port, **plain), *PAGES)
    assert len(commits) > 6
    assert_same_tables(source, target)


@pytest.mark.routes(source="sqlite", target=SERVERS)
def test_with_no_retries_left_the_copy_stops_and_can_be_resumed(migrate, source, target):
    shop.create(source, 200)
    with Proxy(target.server) as proxy:
        url = target.url_with(port=proxy.port)
        run = start_copy(migrate, source, target, "--retries", 0, url=url)
        proxy.cut()
        run.wait(1).says("resume")
    migrate("copy", source, target, *PAGES)
    shop.assert_copied(source, target)


@pytest.mark.parametrize("engine", SERVERS.split())
def test_a_crash_of_either_server_is_outlasted_and_gives_one_moment(migrate, private_server, new_database, engine):
    server = private_server(engine)
    first, middle, last = new_database("sqlite"), server.create_database(), new_database("sqlite")
    shop.create(first, 150)
    run = start_copy(migrate, first, middle)
    server.restart(crash=True)
    middle.disconnect()
    run.wait()
    assert_same_database(first, middle)

    run = start_copy(migrate, middle, last)
    middle.execute("UPDATE purchase SET quantity = 77")
    server.restart(crash=True)
    middle.disconnect()
    run.wait()
    assert_same_database(middle, last)


def create_bulky(source, megabytes):
    source.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, b blob)",
                   f"INSERT INTO t SELECT n, randomblob(1000) FROM {series(megabytes * 1000)}")


def file_limit(megabytes):
    """A full disk, as far as the program that runs under it can tell."""
    return ["env", "--ignore-signal=XFSZ", "prlimit", f"--fsize={megabytes << 20}"]


@pytest.mark.routes(source="sqlite", target="sqlite")
def test_a_full_disk_under_sqlite_stops_the_copy_until_there_is_room(migrate, source, target):
    create_bulky(source, 6)
    command = ("copy", source, target, "--page-rows", 500, "--max-rejects", 9000, "--retries", 1)
    migrate(*command, wrapper=file_limit(3), status=1)
    migrate(*command)
    assert_same_tables(source, target)


@pytest.mark.routes(source="sqlite")
@pytest.mark.parametrize("engine", SERVERS.split())
def test_a_full_disk_under_a_server_stops_the_copy_until_there_is_room(migrate, source, private_server, engine):
    if engine == "mysql" and not IS_MARIADB:
        pytest.skip("MySQL's own files pass the limit")
    create_bulky(source, 20)
    small_log = {"innodb_log_file_size": "8M"} if engine == "mysql" else {}
    server = private_server(engine, **small_log)
    target = server.create_database()
    server.wrapper = file_limit(17)
    server.restart()
    command = ("copy", source, target, "--page-rows", 1000, "--max-rejects", 90000, "--retries", 1)
    migrate(*command, status=1)
    server.wrapper = []
    server.restart()
    migrate(*command)
    assert_same_tables(source, target)


@pytest.mark.routes(source=SERVERS, target=SERVERS, unlike=True)
def test_the_servers_timeouts_do_not_end_a_slow_copy(migrate, source, target):
    source.execute("CREATE TABLE t (n int, filler <text>)",
                   f"INSERT INTO t SELECT n, REPEAT('x', 10000) FROM {series(2500)}")
    mysql, postgresql = sorted((source, target), key=lambda database: database.engine)
    for database in (source, target):
        database.tables()
    postgresql.execute(*(f"ALTER DATABASE {postgresql.name} SET {name} = '700ms'" for name in (
        "statement_timeout", "idle_in_transaction_session_timeout", "idle_session_timeout")))
    statement_limit = {"max_statement_time": 0.7} if mysql.dialect == "mariadb" else {"max_execution_time": 700}
    with mysql.server.changed(net_write_timeout=1, net_read_timeout=1, wait_timeout=1, **statement_limit):
        migrate("copy", source, target, "--max-rows-per-second", 800, "--retries", 0)
    assert_same_tables(source, target)


@pytest.mark.routes(source="sqlite", target="mysql")
def test_rows_are_sent_within_the_server_s_packet_limit(migrate, source, target):
    create_bulky(source, 3)
    source.execute("UPDATE t SET b = randomblob(240000) WHERE id % 700 = 100")
    for local_infile, delay in (1, 0), (0, 0), (0, 0.003):
        with target.server.changed(max_allowed_packet=1 << 18, local_infile=local_infile):
            with Proxy(target.server, delay) as proxy:
                migrate("copy", source, target.url_with(port=proxy.port), "--if-exists", "replace", "--retries", 0)
        assert_same_tables(source, target)


@pytest.mark.parametrize("kills", [2, pytest.param(23, marks=long)])
@pytest.mark.routes(ring=True)
def test_kills_at_random_moments_lose_and_repeat_nothing(migrate, source, target, kills):
    shop.create(source, 1500)
    source.execute("CREATE VIEW names AS SELECT name FROM customer")
    command = ("copy", source, target, "--page-rows", 100)
    start = time.monotonic()
    migrate(*command)
    seconds = time.monotonic() - start
    chance = random.Random(f"{source.engine} {target.engine}")
    while kills > 0:
        empty(target)
        while True:
            run = migrate.start(*command)
            try:
                run.process.wait(chance.uniform(0, seconds) if kills > 0 else None)
                break
            except subprocess.TimeoutExpired:
                run.kill()
                kills -= 1
        assert run.wait((0, 2)).status == 0 or run.so_far().says("--if-exists")
        assert_whole(source, target)
