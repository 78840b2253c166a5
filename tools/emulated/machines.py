"""The emulated machines. Each has a Python from conda-forge, in a folder named with Chinese and a space."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from tools.wheels.platforms import GLIBC, LINUX_ARM, WINDOWS, Platform

PYTHON_VERSION = sysconfig.get_python_version()  # The host's, which can then compile modules for the guest.
# These name the host's files or its processor.
_HOST_VARIABLES = ("PYTHON", "ORT_DETOPS_", "PIP_", "VIRTUAL_ENV", "LD_")


class Machine(ABC):
    platform: Platform
    conda_platform: str
    wheel_tags: Sequence[str]  # Of the wheels that run on it.
    needs: dict[str, str]  # Programs or files of the host, and the Debian packages that have them.
    more_requirements: Sequence[
        str
    ] = ()  # What the host's pip leaves out, since it reads markers for itself.
    is_slow = False  # Whether the processor is emulated, and not only the system.
    python: list[str]
    command: list[str]  # `ort-detops`, as pip installed it.
    site_packages: Path

    def __init__(self, cache: Path) -> None:
        self.home = cache.absolute() / self.platform.name
        self.prefix = self.home / "运行 环境"
        self.temporary = self.home / "临时 文件"
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(_HOST_VARIABLES)
        } | {"LC_ALL": "C.UTF-8", "OPENBLAS_NUM_THREADS": "1", "TMPDIR": str(self.temporary)}

    def missing_packages(self) -> list[str]:
        return [package for program, package in self.needs.items() if not shutil.which(program)]

    def run(self, *command: object, folder: Path | None = None) -> bool:
        """Run a program of the guest, and pass its output on. Under Wine, all three streams must be pipes."""
        with subprocess.Popen(
            [*map(str, command)],
            cwd=folder,
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            assert process.stdout
            for line in process.stdout:
                sys.stdout.buffer.write(line)
                sys.stdout.buffer.flush()
        return process.returncode == 0

    @abstractmethod
    def set_up(self) -> None:
        """Make the Python that was unpacked into `prefix` run."""


class Wine(Machine):
    platform = WINDOWS
    conda_platform = "win-64"
    wheel_tags = (WINDOWS.wheel_tag,)
    needs = {"wine": "wine wine64"}  # noqa: RUF012
    more_requirements = ("colorama",)

    def __init__(self, cache: Path) -> None:
        super().__init__(cache)
        self.python = ["wine", str(self.prefix / "python.exe")]
        self.command = ["wine", str(self.prefix / "Scripts/ort-detops.exe")]
        self.site_packages = self.prefix / "Lib/site-packages"
        microsoft_runtime = "ucrtbase,msvcp140,msvcp140_1,vcruntime140,vcruntime140_1=n,b"
        no_extras = "mscoree,mshtml,winemenubuilder.exe="  # Wine would offer downloads, and add to the menu.
        self.environment |= {
            "WINEPREFIX": str(self.home / "wine"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": f"{microsoft_runtime};{no_extras}",
            "WINEPATH": f"Z:{self.prefix};Z:{self.prefix}/Library/bin".replace("/", "\\"),
        }

    def set_up(self) -> None:
        subprocess.run(["wine", "winecfg", "-v", "win10"], env=self.environment, check=True)
        # From Python 3.12, `platform` asks WMI, which Wine lacks.
        (self.site_packages / "sitecustomize.py").write_text(
            'import sys\nsys.modules["_wmi"] = None\n', "ascii"
        )
        source = Path(__file__).with_name("bcryptprimitives.c")
        command = [
            sys.executable,
            "-m",
            "ziglang",
            "cc",
            "-target",
            WINDOWS.zig_target,
            "-O3",
            "-s",
            "-shared",
        ]
        subprocess.run([*command, source, "-o", f"{source.stem}.dll"], cwd=self.prefix, check=True)


class Qemu(Machine):
    platform = LINUX_ARM
    conda_platform = "linux-aarch64"
    is_slow = True
    wheel_tags = (
        "manylinux2014_aarch64",
        *(f"manylinux_2_{minor}_aarch64" for minor in range(17, GLIBC[1] + 1)),
    )
    _C_LIBRARY = Path("/usr/aarch64-linux-gnu/lib")
    needs = {"qemu-aarch64": "qemu-user", f"{_C_LIBRARY}/libc.so.6": "libc6-arm64-cross"}  # noqa: RUF012
    _CORTEX_A72 = (
        "processor\t: {}\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\n"
        "CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n"
    )

    def __init__(self, cache: Path) -> None:
        super().__init__(cache)
        self._launcher = self.prefix / "bin/python-in-qemu"
        self.python = [str(self._launcher)]
        self.command = [str(self.prefix / "bin/ort-detops")]
        self.site_packages = self.prefix / f"lib/python{PYTHON_VERSION}/site-packages"

    def set_up(self) -> None:
        root = self.home / "root"  # Its files hide the host's from the guest.
        shutil.copytree(self._C_LIBRARY, root / "lib", symlinks=True)
        (root / "proc").mkdir()
        # ONNX Runtime crashes if this describes the host's processor.
        cores = "".join(map(self._CORTEX_A72.format, range(os.cpu_count() or 1)))
        (root / "proc/cpuinfo").write_text(cores, "ascii")
        # With -0, this script is `sys.executable`, so the guest's own subprocesses are emulated too.
        python = self.prefix / f"bin/python{PYTHON_VERSION}"
        words = ["qemu-aarch64", "-cpu", "cortex-a72", "-L", root, "-0", self._launcher, python]
        self._launcher.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n', "utf-8")
        self._launcher.chmod(0o755)


MACHINES: dict[str, type[Wine | Qemu]] = {kind.platform.name: kind for kind in (Wine, Qemu)}
