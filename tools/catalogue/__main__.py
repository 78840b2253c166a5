"""The catalogue sweep: `python -m tools.catalogue run|record|compare|table`, from the project's root.

Saves one model per architecture with PaddleDetection's own export, and compares our export with Paddle.
docs/models.md has the results and the method.
"""

import argparse
import sys
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

from tools.catalogue import comparing, configs, recording, table


def run(options: argparse.Namespace) -> int:
    return record(options) or compare_all([options.sweep], "current", options.seconds, keep=None)


def record(options: argparse.Namespace) -> int:
    found = configs.read_configs(options.configs)
    if options.only:
        chosen = [each for each in found if any(fnmatch(each.path.stem, name) for name in options.only)]
    else:
        chosen = configs.one_per_architecture(found)
    if not chosen:
        sys.exit(f"{options.configs} has no such config of a model")
    jobs = {
        options.sweep / config.path.stem: recording.describe_job(config, options.full_size, options.seconds)
        for config in chosen[: options.first]
    }
    return recording.record(jobs, options.python, options.source)


def compare(options: argparse.Namespace) -> int:
    return compare_all(options.folders, options.name, options.seconds, options.keep)


def compare_all(folders: list[Path], name: str, seconds: int, keep: str | None) -> int:
    """Judge the models recorded below some folders, and print the verdicts. Return 1 if we fail any."""
    recordings = [path for folder in folders for path in sorted(folder.rglob("paddle.json"))]
    if not recordings:
        sys.exit("nothing is recorded there; run `record` first")
    counts: Counter[str] = Counter()
    for folder in (path.parent for path in recordings):
        stored = None
        if keep and comparing.verdict_path(folder, name).exists():
            stored = comparing.read_verdict(folder, name)
        if stored and (keep == "all" or stored.status not in comparing.OUR_FAULTS):
            verdict = stored
        else:
            verdict = comparing.compare(folder, name, seconds)
            print(f"{folder}: {verdict.status}. {verdict.reason}", flush=True)
        counts[verdict.status] += 1
    print(", ".join(f"{count} {status}" for status, count in counts.most_common()))
    return int(any(counts[status] for status in comparing.OUR_FAULTS))


def tabulate(options: argparse.Namespace) -> int:
    sweeps = [table.read_sweep(title, Path(folder), options.name) for title, folder in options.sweep]
    if not all(sweep.verdicts for sweep in sweeps):
        sys.exit("a sweep has no verdicts; run `compare` first")
    page = options.page.read_text("utf-8") if options.page.exists() else ""
    options.page.write_text(table.replace_tables(page, sweeps), "utf-8")
    return 0


def parse_arguments(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.catalogue", description=__doc__)
    commands = parser.add_subparsers(required=True)

    runner = commands.add_parser("run", help="record, and then compare")
    runner.set_defaults(run=run)
    recorder = commands.add_parser("record", help="save the models, and store Paddle's results")
    recorder.set_defaults(run=record)
    for command in (runner, recorder):
        command.add_argument("configs", type=Path, help="a folder of PaddleDetection's or PaddleX's configs")
        command.add_argument("sweep", type=Path, help="the folder to fill; what it has already is kept")
        command.add_argument("--python", type=Path, required=True, help="the Python that has Paddle")
        command.add_argument("--source", type=Path, help="PaddleDetection's folder, if it is not installed")
        command.add_argument("--only", nargs="+", metavar="NAME", help="these configs, such as 'rtdetr_*'")
        command.add_argument("--first", type=int, metavar="N", help="the N commonest architectures")
        command.add_argument("--full-size", action="store_true", help="do not shrink the networks")

    comparer = commands.add_parser("compare", help="export the models, and compare with Paddle's results")
    comparer.set_defaults(run=compare)
    comparer.add_argument("folders", type=Path, nargs="+", help="sweeps, or models in them")
    comparer.add_argument("--keep", choices=["all", "passed"], help="the stored verdicts not to redo")

    tabulator = commands.add_parser("table", help="write the verdicts into a Markdown page")
    tabulator.set_defaults(run=tabulate)
    tabulator.add_argument("page", type=Path)
    tabulator.add_argument(
        "--sweep",
        nargs=2,
        action="append",
        required=True,
        metavar=("TITLE", "FOLDER"),
        help="a column, such as 'PaddleDetection 2.7' and the folder that `record` filled",
    )

    for command in (comparer, tabulator):
        command.add_argument(
            "--name", default="current", help="of the verdicts, to keep two exporters' apart"
        )
    for command in (runner, recorder, comparer):
        command.add_argument("--seconds", type=int, default=300, help="the limit of each step of a model")
    return parser.parse_args(arguments)


def main(arguments: list[str] | None = None) -> int:
    options = parse_arguments(arguments)
    return int(options.run(options))


if __name__ == "__main__":
    sys.exit(main())
