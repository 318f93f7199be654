"""Times `follow` on a backlog of changes, beside the engine's own replication of the same backlog."""
import argparse
import contextlib
import os
import pathlib
import shlex
import tempfile
import time
import types

from backlogs import BACKLOGS
from measure import measure, server_seconds
from support import following, mysql, postgresql
from support.server import HOST, PASSWORD, USER, run_checked
from support.waiting import wait_until

ENGINES = {"mysql": mysql, "postgresql": postgresql}


def subscribe(source, replica):
    """Returns the statement that starts the replica."""
    source.execute("CREATE PUBLICATION own FOR ALL TABLES")
    login = f"host={HOST} port={source.server.port} user={USER} password={PASSWORD} dbname={source.name}"
    replica.execute(f"CREATE SUBSCRIPTION own CONNECTION '{login}' PUBLICATION own "
                    "WITH (copy_data = false, enabled = false)")
    return "ALTER SUBSCRIPTION own ENABLE"


def attach(source, replica):
    file, offset = source.rows("SHOW MASTER STATUS")[0][:2]
    replica.execute(f"CHANGE MASTER TO MASTER_HOST = '{HOST}', MASTER_PORT = {source.server.port}, "
                    f"MASTER_USER = '{USER}', MASTER_PASSWORD = '{PASSWORD}', MASTER_LOG_FILE = '{file}', "
                    f"MASTER_LOG_POS = {offset}")
    return "START SLAVE"


def time_replica(source, replica, start):
    before, began = [server_seconds(end.server) for end in (source, replica)], time.monotonic()
    replica.execute(start)
    wait_until(lambda: replica.rows("SELECT 1 FROM done"), "the replica")
    wall = time.monotonic() - began
    return wall, 0, *(server_seconds(end.server) - was for end, was in zip((source, replica), before)), 0


def report(name, changes, figures, backlog, source, target):
    for sums in backlog.sums:
        assert target.rows(sums) == source.rows(sums), f"{name}: the rows differ"
    print(f"{name:32}", *(f"{figure:9.1f}" for figure in figures), f"{changes / figures[0]:11,.0f}", flush=True)


def run(engine, arguments, stack):
    def database(kind, **settings):
        return stack.enter_context(ENGINES[kind].Server(tuned=False, **settings)).create_database("bench")

    changes, targets, backlog = arguments.changes, arguments.targets, BACKLOGS[arguments.load](arguments)
    scratch = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory()))
    source, replica = database(engine, **following.SETTINGS[engine]), database(engine)
    backlog.fill(source)
    source.execute("CREATE TABLE done (id int PRIMARY KEY)")
    run_checked([os.environ["MIGRATE"], "copy", source.url, replica.url], cwd=scratch)
    ends = {kind: database(kind) for kind in targets}
    commands = {kind: [os.environ["MIGRATE"], "follow", source.url, end.url, "--until-caught-up"]
                for kind, end in ends.items()}
    for command in commands.values():
        run_checked(command, cwd=scratch)
    start = (subscribe if engine == "postgresql" else attach)(source, replica)
    if engine == "mysql":
        source.execute("SET GLOBAL innodb_flush_log_at_trx_commit = 0")
    backlog.change(source, changes)
    source.execute("INSERT INTO done VALUES (1)")
    if engine == "postgresql":
        # Or the source would tidy up after the backlog while the first of the contenders is timed.
        source.execute("VACUUM ANALYZE", "CHECKPOINT")
    for kind, end in ends.items():
        case = types.SimpleNamespace(scratch=scratch, source=types.SimpleNamespace(database=source),
                                     target=types.SimpleNamespace(database=end))
        *figures, failure = vars(measure(shlex.join(commands[kind]), case)).values()
        assert not failure, failure
        report(f"{engine} to {kind}", changes, figures, backlog, source, end)
    if not arguments.no_replica:
        figures = time_replica(source, replica, start)
        report(f"{engine}'s own replication", changes, figures, backlog, source, replica)


def main():
    parser = argparse.ArgumentParser(prog="./dev bench follow", description=__doc__)
    parser.add_argument("--changes", type=int, default=1_000_000)
    parser.add_argument("--load", choices=BACKLOGS, default="even")
    parser.add_argument("--rows", type=int, default=200_000, help="of the largest table")
    parser.add_argument("--per-transaction", type=int, default=4, help="a multiple of four, for the even load")
    parser.add_argument("--no-replica", action="store_true", help="time only follow")
    parser.add_argument("--sources", type=lambda text: text.split(","), default=list(ENGINES))
    parser.add_argument("--targets", type=lambda text: text.split(","), default=list(ENGINES))
    arguments = parser.parse_args()
    headings = ("wall s", "client s", "source s", "target s", "peak MB", "  changes/s")
    print(" " * 32, *(f"{name:>9}" for name in headings))
    for engine in (engine for engine in arguments.sources if engine in BACKLOGS[arguments.load].engines):
        with contextlib.ExitStack() as stack:
            run(engine, arguments, stack)


if __name__ == "__main__":
    main()
