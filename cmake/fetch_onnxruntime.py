"""Unpacks conda-forge's onnxruntime-cpp into the given folder, for its headers."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Client, Gateway
from rattler.package_streaming import download_and_extract


async def fetch(folder: Path) -> None:
    # The C header is the same on every platform.
    (records,) = await Gateway().query(
        ["conda-forge"], ["linux-64"], ["onnxruntime-cpp ==1.20.1 *cpu"], recursive=False
    )
    newest = max(records, key=lambda record: record.build_number)
    await download_and_extract(Client(), newest.url, folder, newest.sha256)


asyncio.run(fetch(Path(sys.argv[1])))
os._exit(0)  # Rattler's threads can crash the interpreter while it shuts down.
