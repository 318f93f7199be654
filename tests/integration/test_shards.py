"""One copy, split between processes that share nothing but the target."""
import os
import pathlib
import socket

import pytest
import yaml

from support import interrupting, shop, slurm
from support.database import series
from support.server import HOST, run_checked
from support.values import assert_same_tables
from support.waiting import wait_until

MIGRATIONS = pathlib.Path(__file__).parents[2] / "migrations"

servers = pytest.mark.routes(source="mysql postgresql mssql", target="mysql postgresql mssql", unlike=True)
one_route = pytest.mark.routes(source="mysql", target="postgresql")
lock_takers = pytest.mark.routes(source="mysql", target="postgresql mssql")


@pytest.fixture
def part(migrate, source, target):
    def run(name, *options, **checks):
        return migrate("copy", source, target, *interrupting.PAGES, "--shard", name, *options, **checks)
    return run


@pytest.mark.routes(target="mysql postgresql mssql", ring=True)
def test_workers_share_the_rows(migrate, source, target, part):
    shop.create(source)
    part("prepare")
    runs = [migrate.start("copy", source, target, "--json", "--shard", f"{index}/3") for index in range(3)]
    shares = [sum(table["rows"] for table in run.wait().tables.values()) for run in runs]
    assert sum(shares) == 360 and min(shares) > 0
    assert part("finish", "--verify", "--json").tables["purchase"]["rows"] == 180
    shop.assert_copied(source, target)


@lock_takers
def test_a_killed_worker_runs_again_and_finish_waits_for_it(migrate, source, target, part):
    shop.create(source)
    part("prepare")
    interrupting.interrupt_copy(migrate, source, target, "--shard", "1/2", pages=1)
    part("2/2")
    part("finish", status=2).says("pages are not copied yet")
    part("1/2")
    part("1/2")
    part("finish")
    shop.assert_copied(source, target)


@servers
def test_finish_brings_the_workers_to_one_moment(source, target, part):
    shop.create(source)
    part("prepare")
    for worker in (1, 2):
        part(f"{worker}/2")
        source.execute(f"UPDATE purchase SET quantity = 10 + {worker} WHERE id IN (1, 25, 50)",
                       f"DELETE FROM purchase WHERE id = 100 + {worker}", f"INSERT INTO visit VALUES ({worker}, 'new')")
    part("finish")
    shop.assert_copied(source, target)


@pytest.mark.routes(source="postgresql", target="mysql postgresql mssql")
def test_a_row_that_moves_between_the_workers_pages_arrives_once(source, target, part):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, filler char(900))",
                   f"INSERT INTO t SELECT n, 'x' FROM {series(200)} ORDER BY n")
    part("prepare")
    for worker in (1, 2, 3):
        part(f"{worker}/3")
        source.execute(f"UPDATE t SET filler = '{worker}' WHERE id % 20 = 1")
    part("finish")
    assert target.rows("SELECT id, TRIM(filler) FROM t ORDER BY 1") == source.rows(
        "SELECT id, TRIM(filler) FROM t ORDER BY 1")


@lock_takers
def test_nothing_changes_the_run_under_a_live_worker(migrate, source, target, part):
    source.execute("CREATE TABLE t (id int PRIMARY KEY)", f"INSERT INTO t SELECT n FROM {series(9000)}")
    part("prepare")
    interrupting.start_copy(migrate, source, target, "--shard", "1/1", pages=1)
    for run in [migrate.start("copy", source, target, option) for option in ("--shard=1/1", "--restart")]:
        run.wait(2).says("another run")


@one_route
def test_rare_values_are_found_before_the_workers_start(source, target, part):
    source.execute("CREATE TABLE t (span time)", "INSERT INTO t VALUES ('100:00:00')")
    for name in ("prepare", "1/1", "finish"):
        part(name)
    assert_same_tables(source, target)


@one_route
def test_a_rare_value_that_comes_later_asks_for_a_new_prepare(source, target, part):
    source.execute("CREATE TABLE t (span time)")
    part("prepare")
    source.execute("INSERT INTO t VALUES ('100:00:00')")
    part("1/1", status=1).says("--shard prepare")
    for name in ("prepare", "1/1", "finish"):
        part(name)
    assert_same_tables(source, target)


@one_route
def test_each_worker_has_a_file_for_its_rejects(migrate, source, target, part):
    source.execute("CREATE TABLE t (id int PRIMARY KEY, s text)",
                   f"INSERT INTO t SELECT n, IF(n IN (1, 40), CHAR(0), 'x') FROM {series(40)}")
    for name in ("prepare", "1/2", "2/2"):
        part(name, "--max-rejects", 2)
    part("finish", "--max-rejects", 2, status=3).says("rows rejected: 2")
    assert [len(migrate.rejects(f"migrate-rejects.{worker}.jsonl")) for worker in (1, 2)] == [1, 1]


@one_route
def test_parts_out_of_order_or_at_odds_are_refused(migrate, source, target, part):
    source.execute("CREATE TABLE t (n int)")
    for name in ("1/2", "finish"):
        part(name, status=2).says("no prepared copy")
    for name in ("3/2", "1/0", "one"):
        part(name, status=2).says("I/N")
    migrate("copy", source, "sqlite:new.db", "--shard", "prepare", status=2).says("leave out --shard")
    assert target.tables() == []
    part("prepare")
    part("1/1", "--where", "n > 1", status=2).says("--where")
    part("1/1", "--cast", "t.n=text", status=2).says("another definition")


@one_route
def test_the_commands_of_the_kubernetes_jobs_make_a_copy(migrate, source, target):
    shop.create(source)
    secret = {"MIGRATE_CONNECTION_SOURCE": source.url, "MIGRATE_CONNECTION_TARGET": target.url}
    for job in yaml.safe_load((MIGRATIONS / "kubernetes.yaml").read_text())["items"]:
        (container,) = job["spec"]["template"]["spec"]["containers"]
        words = container["command"][1:] + container["args"]
        pods = [migrate.start(*(word.replace("$(INDEX)", str(index)) for word in words), env=secret)
                for index in range(job["spec"].get("completions", 1))]
        for pod in pods:
            pod.wait()
    shop.assert_copied(source, target)


@pytest.mark.long
@one_route
def test_the_slurm_job_array_makes_a_copy(migrate, source, target):
    if os.geteuid() != 0 or not socket.gethostbyname(socket.gethostname()).startswith(HOST[:4]):
        pytest.skip("Slurm needs root, and listens on the address of the host's name, which must be loopback")
    shop.create(source)
    with slurm.cluster() as environment:
        secrets = {"MIGRATE_CONNECTION_OLD": source.url, "MIGRATE_CONNECTION_NEW": target.url}
        run_checked([MIGRATIONS / "slurm.sh", 3, "@old", "@new", *interrupting.PAGES, "--where", "1 = 1"],
                    cwd=migrate.cwd, env={**environment, **secrets, "MIGRATE": migrate.binary})
        wait_until(lambda: not run_checked(["squeue", "-h"], env=environment), "the jobs to end")
    logs = sorted(path.name.split("-")[1] for path in migrate.cwd.glob("*.log"))
    assert logs == ["finish", "prepare", "worker", "worker", "worker"]
    shop.assert_copied(source, target)
