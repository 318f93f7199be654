"""Other tools, each with the fastest durable settings that it documents, and with no telemetry."""
import collections
import json
import os
import pathlib
import re
import shlex

import jobs
from case import CORES, command
from support import postgresql
from support.server import HOST, PASSWORD, USER, run_checked

HERE = pathlib.Path(__file__).absolute().parent
SERVERS = "(mysql|postgresql)"

# A step of this name has its cost added to the step before it.
KEYS = "keys"

Peer = collections.namedtuple("Peer", "name job routes steps")


def environment():
    """The virtual environment that holds requirements.txt."""
    return pathlib.Path(os.environ["MIGRATE_BENCH_PEERS"])


def pgloader(case):
    return command("pgloader", case.source.url.replace("sqlite:", "sqlite://"), case.target.url)


def pg_dump(case):
    return f"{command(postgresql.program('pg_dump'), case.source.url)} | {case.target.client}"


def pgcopydb(case):
    return command("pgcopydb", "clone", "--dir", "work", "--source", case.source.url, "--target", case.target.url,
                   "--table-jobs", CORES, "--index-jobs", CORES, "--split-tables-larger-than", "100MB")


def mydumper(case):
    def login(end):
        return ["-h", HOST, "-P", end.port, "-u", USER, "-p", PASSWORD, "-B", end.database.name, "--threads", CORES]
    return (command("mydumper", *login(case.source), "--rows", 500000, "-o", "dump") + "\n"
            + command("myloader", *login(case.target), "-d", "dump"))


def clustered_tables(case):
    """Where rows are stored in the key's order, a tool is fastest into tables that already have their key."""
    if case.target.engine == "postgresql":
        return ""
    plan = run_checked(shlex.split(case.migrate("plan")))
    return case.sql(case.target, "tables.sql", re.findall(r"^CREATE TABLE .*?;$", plan, re.M | re.S)) + "\n"


def in_python(function, *arguments):
    """A step that calls a function of python_peers.py."""
    def step(case):
        ends = [{"engine": end.engine, "url": end.url} for end in (case.source, case.target)]
        tables = {table: case.workload.keys[table][0] for table in case.workload.tables}
        description = case.file("case.json", json.dumps([*ends, tables, CORES, *arguments]))
        return command(environment() / "bin/python", HERE / "python_peers.py", function, description)
    return step


def duckdb(case):
    return clustered_tables(case) + in_python("duckdb_copy")(case)


def sling(case):
    (binary,) = environment().glob("lib/*/site-packages/sling_linux_amd64/bin/sling-linux-amd64")

    def place(end):
        return {"mysql": end.database.name, "postgresql": "public", "sqlite": "main"}[end.engine]

    def url(end):
        return end.url.replace("sqlite:", "sqlite://") + {"postgresql": "?sslmode=disable"}.get(end.engine, "")
    tables = clustered_tables(case)
    replication = {"source": "SOURCE", "target": "TARGET",
                   "defaults": {"mode": "truncate" if tables else "full-refresh"},
                   "streams": {f"{place(case.source)}.{table}": {"object": f"{place(case.target)}.{table}"}
                               for table in case.workload.tables}}
    return tables + command("env", "SLING_DISABLE_TELEMETRY=true", "SLING_DIRECT_INSERT=true",
                            f"SOURCE={url(case.source)}", f"TARGET={url(case.target)}",
                            binary, "run", "-r", case.file("replication.json", json.dumps(replication)))


def keys(case):
    return case.sql(case.target, "keys.sql", case.workload.missing_keys(case.target.database))


PEERS = [
    Peer("pgloader", "copy", ".*-to-postgresql", {"copy": pgloader}),
    Peer("pg_dump", "copy", "postgresql-to-postgresql", {"copy": pg_dump}),
    Peer("pgcopydb", "copy", "postgresql-to-postgresql", {"copy": pgcopydb}),
    Peer("mydumper", "copy", "mysql-to-mysql", {"copy": mydumper}),
    Peer("apitap", "copy", f"{SERVERS}-to-{SERVERS}", {"copy": in_python("apitap_copy"), KEYS: keys}),
    Peer("duckdb", "copy", ".*", {"copy": duckdb, KEYS: keys}),
    Peer("connectorx", "copy", ".*-to-(postgresql|sqlite)", {"copy": in_python("connectorx_copy"), KEYS: keys}),
    # To write SQLite, Sling would download a program.
    Peer("sling", "copy", f".*-to-{SERVERS}", {"copy": sling, KEYS: keys}),
    Peer("reladiff", "verify", f"{SERVERS}-to-{SERVERS}",
         {jobs.PREPARE: jobs.copy, "verify": in_python("reladiff_verify")}),
    *(Peer("duckdb", kind, ".*",
           {"export": in_python("duckdb_export", kind), "import": in_python("duckdb_import", kind), KEYS: keys})
      for kind in ("csv", "jsonl")),
    Peer("duckdb", "parquet", ".*", {"export": in_python("duckdb_export", "parquet")}),
]
NAMES = list(dict.fromkeys(peer.name for peer in PEERS))


def peers_of(job, route, names):
    return [peer for peer in PEERS if peer.name in names and peer.job == job and re.fullmatch(peer.routes, route)]
