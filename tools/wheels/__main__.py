"""Builds a wheel and a plain archive of the op library for each platform. Needs the extra `release`."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.wheels.auditing import problems_of
from tools.wheels.building import archive, build_wheel, unpack_library
from tools.wheels.platforms import PLATFORMS, Platform


def release(platform: Platform, dist: Path) -> None:
    """Add the platform's two files to `dist`, if its library passes the audit."""
    with tempfile.TemporaryDirectory(dir=dist) as scratch:
        try:
            wheel = build_wheel(platform, Path(scratch))
        except subprocess.CalledProcessError as error:
            sys.exit(f"{error.stdout}\nThe build for {platform.name} failed.")
        library = unpack_library(platform, wheel)
        if problems := problems_of(library, platform):
            sys.exit(f"The library for {platform.name} is unfit to release:\n  " + "\n  ".join(problems))
        for file in (wheel, archive(platform, library.parent)):
            print(file.replace(dist / file.name), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.wheels", description=__doc__)
    parser.add_argument("dist", metavar="DIST", type=Path, help="the folder for the files")
    parser.add_argument("--only", nargs="+", choices=PLATFORMS, default=PLATFORMS, help="these platforms")
    options = parser.parse_args()
    try:
        options.dist.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"can't make the folder {options.dist}: {error.strerror}")
    for name in options.only:
        release(PLATFORMS[name], options.dist)


if __name__ == "__main__":
    main()
