"""Real servers under load on loopback, at full size and at a tenth of it.

Usage: uv run python -m benchmarks.load [--postgres postgresql://USER@HOST/postgres] [WORK ...]

Without --postgres it runs on SQLite. With it, the user must be allowed to create scratch databases.
"""

import argparse
import os
from importlib import import_module

# Each is a module with `measure(postgres: str | None, size: float) -> Iterator[Figure]`.
WORKS = ("pushes", "decisions", "outside_calls", "waiting", "pages")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("works", nargs="*", metavar="WORK", help=f"any of: {', '.join(WORKS)} (default: all)")
    parser.add_argument("--postgres")
    parser.add_argument("--sizes", type=float, nargs="+", default=[0.1, 1])
    options = parser.parse_args()
    if unknown := set(options.works) - set(WORKS):
        parser.error(f"no such work: {', '.join(unknown)}")
    print("| Work | Measured | Aim |\n|---|---|---|")
    for work in options.works or WORKS:
        for size in options.sizes:
            for figure in import_module(f"benchmarks.load.{work}").measure(options.postgres, size):
                print(f"| {figure.work} | {figure.measured} | {'met' if figure.is_met else 'missed'} |", flush=True)
    print(f"\nLoad average: {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
