"""Runs the project's own build with Zig's toolchain, and packs the library alone as well."""

import os
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

from tools.wheels.platforms import Platform

ROOT = Path(__file__).parents[2]


def build_wheel(platform: Platform, folder: Path) -> Path:
    settings = {
        "CMAKE_TOOLCHAIN_FILE": ROOT / "cmake/Zig.cmake",
        "ZIG": metadata.distribution("ziglang").locate_file("ziglang/zig"),
        "ZIG_TARGET": platform.zig_target,
        "ORT_DETOPS_CUDA": "OFF",
        "ORT_DETOPS_WERROR": "ON",
    }
    options = [f"-Ccmake.define.{name}={value}" for name, value in settings.items()]
    options += [f"-Cwheel.tags=py3-none-{platform.wheel_tag}", f"-Cbuild-dir=build/wheels/{platform.name}"]
    options.append("-Cinstall.strip=false")  # The linker strips, and the host's `strip` can't read the file.
    # Flags that were meant for this machine, such as -march=native, must not reach a release.
    local_flags = ("CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CMAKE_ARGS")
    environment = {name: value for name, value in os.environ.items() if name not in local_flags}
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--outdir", folder, *options, ROOT],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=True,
    )
    (wheel,) = folder.glob("*.whl")
    return wheel


def unpack_library(platform: Platform, wheel: Path) -> Path:
    """Put the wheel's library and the licence in a new folder beside it. Returns the library."""
    version = wheel.name.split("-")[1]
    folder = wheel.with_name(f"ort-detops-{version}-{platform.name}")
    folder.mkdir()
    shutil.copy(ROOT / "LICENSE", folder)
    library = folder / platform.library
    with zipfile.ZipFile(wheel) as content:
        library.write_bytes(content.read(f"ort_detops/lib/{platform.library}"))
    library.chmod(0o755)
    return library


def archive(platform: Platform, folder: Path) -> Path:
    return Path(shutil.make_archive(str(folder), platform.archive_format, folder.parent, folder.name))
