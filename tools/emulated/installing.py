"""Puts Python, the tests' packages and a wheel on an emulated machine."""

import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from tools.emulated.machines import PYTHON_VERSION, Machine
from tools.wheels.building import ROOT

_TEST_REQUIREMENTS = ("pip", "av", "pytest", "hypothesis", "matplotlib", "onnxruntime-extensions", "pyarrow")
_SELDOM_IMPORTED = (
    r"/(tests?|idlelib|lib2to3|transformers|backend|reference|quantization|f2py|fontTools|lexers)/"
)


def prepare(machine: Machine, wheel: Path) -> None:
    """Set the machine up with all that the wheel needs, unless an earlier run has."""
    requirements = [*_TEST_REQUIREMENTS, *machine.more_requirements]
    (package,) = metadata.distributions(path=[str(wheel)])
    contents = repr([str(machine.home), PYTHON_VERSION, package.requires, requirements])
    record = machine.home / "contents.txt"
    if record.exists() and record.read_text("utf-8") == contents:
        return
    shutil.rmtree(machine.home, ignore_errors=True)
    machine.temporary.mkdir(parents=True)
    _on_host("tools.conda", machine.prefix, machine.conda_platform, f"python {PYTHON_VERSION}.*")
    machine.set_up()
    platforms = [f"--platform={tag}" for tag in machine.wheel_tags]
    _on_host(
        *(
            "pip",
            "install",
            "--quiet",
            "--no-compile",
            "--no-warn-conflicts",
            "--only-binary=:all:",
            *platforms,
        ),
        *("--target", machine.site_packages, f"{wheel}[cpu]", *requirements),
    )
    if machine.is_slow:
        _on_host("compileall", "-q", "-x", _SELDOM_IMPORTED, machine.site_packages.parent)
    record.write_text(contents, "utf-8")


def install(machine: Machine, wheel: Path) -> bool:
    """Install the wheel with the guest's own pip."""
    options = ["--quiet", "--no-index", "--no-deps", "--no-compile", "--force-reinstall"]
    options += ["--no-warn-script-location", "--root-user-action=ignore", "--disable-pip-version-check"]
    return machine.run(*machine.python, "-m", "pip", "install", *options, wheel.name, folder=wheel.parent)


def _on_host(module: str, *arguments: object) -> None:
    subprocess.run([sys.executable, "-m", module, *map(str, arguments)], cwd=ROOT, check=True)
