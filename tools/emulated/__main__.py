"""Tests the Windows wheel under Wine, and the Arm wheel under QEMU. Needs the extra `release`.

`python -m tools.wheels DIST` builds the wheels. Arguments after -- go to pytest, in place of the usual tests.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tools.emulated.installing import install, prepare
from tools.emulated.machines import MACHINES, Machine
from tools.emulated.suites import SAME_BOXES, suite_of
from tools.wheels.building import ROOT


def store_host_results(folder: Path) -> None:
    command = [sys.executable, str(folder / SAME_BOXES), str(folder / "host_results.pickle")]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT / "tests")}, check=True)


def passes(machine: Machine, wheel: Path, pytest_arguments: list[str]) -> bool:
    """Install the wheel, then run the demo and the tests where only the wheel can be imported."""
    prepare(machine, wheel)
    folder = machine.home / "测试 目录"
    shutil.rmtree(folder, ignore_errors=True)
    for part in ("tests", "models"):
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", folder)
    store_host_results(folder)
    return (
        install(machine, wheel)
        and machine.run(*machine.command, "demo", "-o", "结果 图.jpg", folder=folder)
        and (folder / "结果 图.jpg").is_file()
        and machine.run(*machine.python, "-m", "pytest", "-q", *pytest_arguments, folder=folder)
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.emulated", description=__doc__)
    parser.add_argument("dist", metavar="DIST", type=Path, help="the folder that has the wheels")
    parser.add_argument("--only", nargs="+", choices=MACHINES, default=MACHINES, help="these platforms")
    parser.add_argument("--quick", action="store_true", help="run only the tests that CI has time for")
    parser.add_argument("--cache", type=Path, default=Path("build/emulated"), help="where the machines stay")
    parser.add_argument("pytest_arguments", nargs="*", help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    machines = [MACHINES[name](options.cache) for name in options.only]
    if missing := [package for machine in machines for package in machine.missing_packages()]:
        parser.error(f"install these Debian packages first: {' '.join(missing)}")
    results = {}
    for machine in machines:
        tag = machine.platform.wheel_tag
        wheels = list(options.dist.absolute().glob(f"*-{tag}.whl"))
        if len(wheels) != 1:
            parser.error(f"{options.dist} must hold one wheel for {tag}, and has {len(wheels)}")
        arguments = options.pytest_arguments or suite_of(machine, quick=options.quick)
        results[machine.platform.name] = passes(machine, wheels[0], arguments)
    for name, passed in results.items():
        print(f"{name}, emulated: {'passed' if passed else 'FAILED'}")
    sys.exit(not all(results.values()))


if __name__ == "__main__":
    main()
