"""Draw programs, run them in a Paddle, and compare our export with it. Exits with 1 on any fault.

usage: python -m tools.differential PADDLE_PYTHON [--count 5000] [--seed N]
"""

import argparse
import random
import subprocess
import sys
import tempfile
import textwrap
from collections import Counter
from pathlib import Path

from .cases import Case, load_cases, save_cases
from .isolation import isolated
from .judging import Judgement, Verdict, judge

_ROOT = Path(__file__).parents[2]
_CASES_PER_PROCESS = 500


def draw_cases(python: str, file: Path, seed: int, count: int, recipes: list[str]) -> None:
    command = [
        python,
        "-m",
        "tools.differential.record",
        str(file.absolute()),
        str(seed),
        str(count),
        *recipes,
    ]
    if subprocess.run(command, cwd=_ROOT, stdout=subprocess.DEVNULL).returncode:
        sys.exit(f"{python} could not record the programs. It needs Paddle 2.6 or 3, and Python 3.10.")


def judge_all(cases: dict[str, Case]) -> dict[str, Judgement]:
    """Prints each case that does not come out the same."""
    judgements = {}
    for title, outcome in isolated(
        lambda title: judge(cases[title]), list(cases), per_process=_CASES_PER_PROCESS
    ):
        verdict, detail = judgements[title] = outcome or Judgement(Verdict.FAILS_TO_RUN, "a crash or a hang")
        if verdict != Verdict.SAME:
            report = textwrap.indent(f"{cases[title].source}\n{' '.join(detail.split())[:400]}", "    ")
            print(f"{title}: {verdict.value}\n{report}", flush=True)
    return judgements


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.differential", description=__doc__)
    parser.add_argument("python", nargs="?", help="the Python of an environment with Paddle")
    parser.add_argument("--count", type=int, default=5000, help="how many programs Paddle must have run")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="default: a fresh one")
    parser.add_argument("--only", nargs="+", default=[], metavar="RECIPE", help="draw from these recipes")
    parser.add_argument(
        "--cases", type=Path, help="keep the programs in this file; without a Python, read them"
    )
    parser.add_argument("--store", type=Path, help="add each faulty case to this file of stored cases")
    arguments = parser.parse_args()
    if not (arguments.python or arguments.cases):
        parser.error("give Paddle's Python, or --cases")

    with tempfile.TemporaryDirectory() as scratch:
        file = arguments.cases or Path(scratch, "cases.npz.xz")
        if arguments.python:
            draw_cases(arguments.python, file, arguments.seed, arguments.count, arguments.only)
        cases = load_cases(file)
    judgements = judge_all(cases)
    faulty = {title: cases[title] for title, each in judgements.items() if each.verdict.is_fault}
    if arguments.store and faulty:
        stored = load_cases(arguments.store) if arguments.store.exists() else {}
        save_cases(arguments.store, stored | faulty, preset=9)
    counts = Counter(each.verdict for each in judgements.values())
    print(f"{len(cases)} programs: " + "; ".join(f"{counts[verdict]} {verdict.value}" for verdict in Verdict))
    return int(bool(faulty))


if __name__ == "__main__":
    sys.exit(main())
