"""Unpacks conda-forge's onnxruntime-cpp into a folder, for its headers.

usage: fetch_onnxruntime.py FOLDER [VERSION]
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Client, Gateway
from rattler.package_streaming import download_and_extract


async def fetch(folder: Path, version: str = "1.20.1") -> None:
    # The C header is the same on every platform.
    (records,) = await Gateway().query(
        ["conda-forge"], ["linux-64"], [f"onnxruntime-cpp =={version} *cpu"], recursive=False
    )
    newest = max(records, key=lambda record: record.build_number)
    await download_and_extract(Client(), newest.url, folder, newest.sha256)


asyncio.run(fetch(Path(sys.argv[1]), *sys.argv[2:]))
os._exit(0)  # Rattler's threads can crash the interpreter while it shuts down.
