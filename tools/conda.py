"""Unpacks packages from conda-forge, with all that they need, into a folder, for any platform.

usage: python -m tools.conda FOLDER PLATFORM SPEC...
"""

import asyncio
import os
import shutil
import sys
import tempfile
from pathlib import Path

from rattler import BuildString, Client, GenericVirtualPackage, PackageName, Subdir, Version, solve
from rattler.package_streaming import download_and_extract


async def unpack(folder: Path, platform: str, specs: list[str]) -> None:
    system = (
        {"__win": "10"} if platform.startswith("win") else {"__unix": "0", "__linux": "6", "__glibc": "2.28"}
    )
    records = await solve(
        ["conda-forge"],
        specs,
        platforms=[Subdir(platform), "noarch"],
        virtual_packages=[
            GenericVirtualPackage(PackageName(name), Version(version), BuildString("0"))
            for name, version in system.items()
        ],
    )
    for record in records:
        with tempfile.TemporaryDirectory() as package:
            await download_and_extract(Client(), record.url, Path(package), record.sha256)
            shutil.copytree(package, folder, symlinks=True, dirs_exist_ok=True)


if __name__ == "__main__":
    asyncio.run(unpack(Path(sys.argv[1]), sys.argv[2], sys.argv[3:]))
    os._exit(0)  # Rattler's threads can crash the interpreter while it shuts down.
