"""Time and stored bytes per agent step, beside DBOS and LangGraph on the same PostgreSQL.

Usage: uv run --group benchmark python -m benchmarks.steps postgresql://USER@HOST/postgres

Each runtime gets a process and a scratch database of its own, so the user must be allowed to create databases.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from multiprocessing import get_context

import psycopg

from benchmarks.scratch import scratch_database
from benchmarks.steps.measure import RUNTIMES, measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("--steps", type=int, nargs="+", default=[20, 200, 2000])
    parser.add_argument("--only", choices=RUNTIMES, nargs="+", default=list(RUNTIMES))
    parser.add_argument("--langgraph-limit", type=int, default=200, help="its default state grows quadratically")
    options = parser.parse_args()
    print(setting(options.url), f"LangGraph's default stops at {options.langgraph_limit:,} steps.\n")
    print("| Runtime | Steps | ms a step | CPU ms a step | kB a step |\n|---|--:|--:|--:|--:|")
    for name in options.only:
        sizes = [steps for steps in options.steps if name != "LangGraph" or steps <= options.langgraph_limit]
        with scratch_database(options.url) as url, ProcessPoolExecutor(1, get_context("spawn")) as process:
            for steps, cost in process.submit(measure, name, url, sizes).result().items():
                figures = (cost.seconds * 1000, cost.cpu_seconds * 1000, cost.stored_bytes / 1000)
                print(f"| {name} | {steps:,} |", *(f"{figure:,.1f} |" for figure in figures), flush=True)
    print("\nCPU time is the runtime's own process, without PostgreSQL. Bytes are the growth of tables and indexes.")


def setting(url: str) -> str:
    with psycopg.connect(url) as database:
        names = ("server_version", "fsync", "synchronous_commit")
        server, fsync, commit = (database.execute(f"SHOW {name}").fetchone()[0] for name in names)
    libraries = f"DBOS {version('dbos')}, LangGraph {version('langgraph')}"
    return f"PostgreSQL {server.split()[0]} (fsync {fsync}, synchronous_commit {commit}), {libraries}."


if __name__ == "__main__":
    main()
