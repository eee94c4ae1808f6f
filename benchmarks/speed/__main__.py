"""Time MultiCheck beside the plain implementation of the paper, and beside AutoGluon.

    python -m benchmarks.speed [PART]... [--data FOLDER] [--requests TABLE] [--autogluon PYTHON]

Run it from the repository, on a machine that is doing nothing else. On two cores, all the parts take over an hour.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.speed import commands, service, training
from benchmarks.speed.bench import Bench
from benchmarks.speed.results import HEADER, Result, processor
from multicheck.data.sample import write_sample

PARTS: dict[str, Callable[[Bench], Iterator[Result]]] = {
    "start": commands.start,
    "http": service.http,
    "steps": training.steps,
    "train": training.train,
    "sweep": training.sweep,
    "predict": commands.predict,
    "agreement": commands.agreement,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; left out: all")
    parser.add_argument(
        "--data", type=Path, help="train.csv, val.csv and test.csv as Factify 2's; left out: the sample"
    )
    parser.add_argument("--requests", type=Path, help="pairs with both images, for HTTP; left out: the test rows")
    parser.add_argument("--autogluon", type=Path, help="the Python of an environment that has AutoGluon MultiModal")
    parser.add_argument("--alone", action="store_true", help="time only MultiCheck")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)!r}")

    with tempfile.TemporaryDirectory(prefix="multicheck-speed-") as scratch:
        data = (arguments.data or Path(scratch, "sample")).resolve()
        if not arguments.data:
            write_sample(data)
        bench = Bench(
            data, arguments.requests or data / "test.csv", Path(scratch), arguments.autogluon, arguments.alone
        )
        print(f"{processor()}\n\n{HEADER}", flush=True)
        for part in arguments.parts or PARTS:
            for result in PARTS[part](bench):
                print(result, flush=True)


if __name__ == "__main__":
    main()
