"""Finding installed files, and writing files whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path


def installed_path(relative: str) -> Path:
    """Locate what CMake installed into the package.

    `__file__` would point at the source tree in an editable install, or when Python starts in a checkout.
    """
    return Path(str(metadata.distribution("ort-detops").locate_file(f"ort_detops/{relative}")))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name, which takes the place of `path` if the block succeeds.

    Files written beside the scratch path, such as a model's external data, move with it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".ort-detops-") as folder:
        yield Path(folder, path.name)
        for written in sorted(Path(folder).iterdir(), key=lambda file: file.name == path.name):
            written.replace(path.with_name(written.name))
