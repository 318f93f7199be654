"""Times `follow` on a backlog of changes, beside the engine's own replication of the same backlog."""
import argparse
import contextlib
import os
import pathlib
import shlex
import tempfile
import time
import types

from measure import measure, server_seconds
from support import following, mysql, postgresql
from support.database import series
from support.server import HOST, PASSWORD, USER, run_checked
from support.waiting import wait_until

ENGINES = {"mysql": mysql, "postgresql": postgresql}
ROWS = 200_000
TABLE = "CREATE TABLE t (id int PRIMARY KEY, k int NOT NULL, c varchar(120) NOT NULL, pad varchar(60) NOT NULL)"
VALUES = "n, n * 7 % 100003, REPEAT('x', 119), REPEAT('y', 59)"
SUMS = "SELECT COUNT(*), SUM(id), SUM(k), SUM(ASCII(c)) FROM t"


def make_backlog(source, changes, per_transaction):
    """As sysbench writes: of four changes, one to an indexed column, one to another, a delete and an insert."""
    step, last = per_transaction // 4, changes // per_transaction
    a, b, c = (f"(i * {prime} % {ROWS // step} * {step} + 1)" for prime in (7919, 104729, 1299709))
    rows = ", ".join(f"({c} + {n}, i, REPEAT('z', 119), REPEAT('y', 59))" for n in range(step))
    body = f"""UPDATE t SET k = k + 1 WHERE id BETWEEN {a} AND {a} + {step - 1};
        UPDATE t SET c = REPEAT(CONCAT(i % 10), 119), pad = CONCAT(i) WHERE id BETWEEN {b} AND {b} + {step - 1};
        DELETE FROM t WHERE id BETWEEN {c} AND {c} + {step - 1}; INSERT INTO t VALUES {rows}; COMMIT; """
    if source.engine == "postgresql":
        source.execute("SET synchronous_commit = off", "SET plan_cache_mode = force_generic_plan",
                       f"DO $$ DECLARE i bigint = 0; BEGIN WHILE i < {last} LOOP {body} i = i + 1; END LOOP; END $$")
    else:
        source.execute("SET GLOBAL innodb_flush_log_at_trx_commit = 0",
                       f"BEGIN NOT ATOMIC DECLARE i bigint DEFAULT 0; WHILE i < {last} DO START TRANSACTION; {body} "
                       "SET i = i + 1; END WHILE; END")


def fill(database):
    database.execute(TABLE, f"INSERT INTO t SELECT {VALUES} FROM {series(ROWS)}", "CREATE INDEX k ON t (k)")


def subscribe(source, replica):
    """Returns the statement that starts the replica."""
    source.execute("CREATE PUBLICATION own FOR TABLE t")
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
    wait_until(lambda: replica.rows("SELECT 1 FROM t WHERE id = 0"), "the replica")
    wall = time.monotonic() - began
    return wall, 0, *(server_seconds(end.server) - was for end, was in zip((source, replica), before)), 0


def report(name, changes, figures, source, target):
    assert target.rows(SUMS) == source.rows(SUMS), f"{name}: the rows differ"
    print(f"{name:32}", *(f"{figure:9.1f}" for figure in figures), f"{changes / figures[0]:11,.0f}", flush=True)


def run(engine, arguments, stack):
    def database(kind, **settings):
        return stack.enter_context(ENGINES[kind].Server(tuned=False, **settings)).create_database("bench")

    changes, targets = arguments.changes, arguments.targets
    scratch = pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory()))
    source, replica = database(engine, **following.SETTINGS[engine]), database(engine)
    fill(source)
    fill(replica)
    ends = {kind: database(kind) for kind in targets}
    commands = {kind: [os.environ["MIGRATE"], "follow", source.url, end.url, "--until-caught-up"]
                for kind, end in ends.items()}
    for command in commands.values():
        run_checked(command, cwd=scratch)
    start = (subscribe if engine == "postgresql" else attach)(source, replica)
    make_backlog(source, changes, arguments.per_transaction)
    source.execute("INSERT INTO t VALUES (0, 0, 'the', 'end')")
    if engine == "postgresql":
        # Or the source would tidy up after the backlog while the first of the contenders is timed.
        source.execute("VACUUM ANALYZE t", "CHECKPOINT")
    for kind, end in ends.items():
        case = types.SimpleNamespace(scratch=scratch, source=types.SimpleNamespace(database=source),
                                     target=types.SimpleNamespace(database=end))
        *figures, failure = vars(measure(shlex.join(commands[kind]), case)).values()
        assert not failure, failure
        report(f"{engine} to {kind}", changes, figures, source, end)
    if not arguments.no_replica:
        report(f"{engine}'s own replication", changes, time_replica(source, replica, start), source, replica)


def main():
    parser = argparse.ArgumentParser(prog="./dev bench follow", description=__doc__)
    parser.add_argument("--changes", type=int, default=1_000_000)
    parser.add_argument("--per-transaction", type=int, default=4, help="a multiple of four")
    parser.add_argument("--no-replica", action="store_true", help="time only follow")
    parser.add_argument("--sources", type=lambda text: text.split(","), default=list(ENGINES))
    parser.add_argument("--targets", type=lambda text: text.split(","), default=list(ENGINES))
    arguments = parser.parse_args()
    headings = ("wall s", "client s", "source s", "target s", "peak MB", "  changes/s")
    print(" " * 32, *(f"{name:>9}" for name in headings))
    for engine in arguments.sources:
        with contextlib.ExitStack() as stack:
            run(engine, arguments, stack)


if __name__ == "__main__":
    main()
