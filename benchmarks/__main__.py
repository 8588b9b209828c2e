"""Run the benchmarks, on a machine that is otherwise idle."""

import argparse
import importlib

QUICK = (
    *("step", "loop", "sampling", "theory", "workers", "store", "importing", "estimate"),
    *("coverage", "plan", "inference", "language", "ladder"),
)
SLOW = ("protocols", "search", "gpu")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        help=f"default: {', '.join(QUICK)}; long, or in need of a GPU: {', '.join(SLOW)}",
    )
    names = parser.parse_args().names or QUICK
    if unknown := set(names) - {*QUICK, *SLOW}:
        parser.error(f"there is no benchmark {min(unknown)}; choose from {', '.join(QUICK + SLOW)}")
    for name in names:
        module = importlib.import_module(f"benchmarks.{name}")
        print(f"\n== {name}: {module.__doc__}", flush=True)
        module.main()


if __name__ == "__main__":
    main()
