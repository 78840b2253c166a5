"""From the path that a user gives to a model's graph and weights files."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from ort_detops.errors import DetopsError

from ..errors import ModelFileError
from .archives import is_archive, unpack
from .files import checkpoint_error

_GRAPH_NAMES = ("__model__", "model", "model.json", "inference.json")
_GRAPH_SUFFIXES = (".json", ".pdmodel")
_WEIGHTS_NAMES = ("__params__", "params")
_CHECKPOINT_SUFFIXES = (".pdparams", ".pdopt", ".pdema")
_SEARCH_DEPTH = 3
_ARCHIVE_SEARCH_DEPTH = 16  # An archive often keeps the whole path from its maker's home.
_SEARCH_FOLDERS = 1000


@contextmanager
def located(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield the graph file of the model at `path`. An archive is unpacked for as long as the block runs."""
    given, archive = _expanded(path), archive_of(path)
    if archive is None:
        yield find_graph(given)
        return
    with tempfile.TemporaryDirectory(prefix="ort-detops-") as scratch:
        folder = Path(scratch, archive.name)
        folder.mkdir()
        unpack(archive, folder)
        try:
            yield find_graph(folder / given.relative_to(archive), _ARCHIVE_SEARCH_DEPTH)
        except DetopsError as error:
            error.args = (str(error).replace(str(folder), str(archive)),)
            raise


def archive_of(path: str | os.PathLike[str]) -> Path | None:
    """The archive that `path` names or leads into, as `models.tar/small` does."""
    given = _expanded(path)
    return next(filter(is_archive, (given, *given.parents)), None)


def shown_path(graph: Path, path: str | os.PathLike[str]) -> Path:
    """Where the user has the graph that `located(path)` gave, such as `model.tar/model/model.pdmodel`."""
    archive = archive_of(path)
    if archive is None:
        return graph
    return archive.joinpath(*graph.parts[graph.parts.index(archive.name) + 1 :])


def _expanded(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises on a name such as "~old")


def find_graph(path: str | os.PathLike[str], depth: int = _SEARCH_DEPTH) -> Path:
    """`path` is the graph, its weights, their common prefix, their folder or a folder above that."""
    given = _expanded(path)
    try:
        if given.is_dir():
            return _search(given, depth)
        if given.suffix == ".pdiparams" and given.is_file():
            return _from_prefix(given.with_suffix("")) or _search(given.parent)
        if given.is_file():
            return _from_file(given)
        if graph := _from_prefix(given):
            return graph
        if (checkpoint := Path(f"{given}.pdparams")).is_file():
            raise checkpoint_error(checkpoint)
    except OSError as error:
        raise ModelFileError(f"Cannot read {error.filename}: {error.strerror}.") from None
    raise ModelFileError(f"{given} does not exist, and neither does {given}.pdmodel or {given}.json.")


def weights_candidates(graph: Path) -> list[Path]:
    """Where the combined weights may be, likeliest first."""
    names = [f"{graph.stem}.pdiparams", *(_WEIGHTS_NAMES[::-1] if graph.name == "model" else _WEIGHTS_NAMES)]
    if not graph.suffix:
        names.append(names.pop(0))
    return [graph.with_name(name) for name in names]


def _from_file(file: Path) -> Path:
    if file.suffix in _CHECKPOINT_SUFFIXES:
        raise checkpoint_error(file)
    if is_archive(file):
        raise ModelFileError(f"{file} is an archive. Unpack it, and give the folder.")
    if file.suffix == ".onnx":
        raise ModelFileError(f"{file} is an ONNX file; a Paddle inference model was expected.")
    if file.name in _WEIGHTS_NAMES or file.suffix in (".yml", ".yaml", ".info"):
        return _search(file.parent)
    return file


def _from_prefix(prefix: Path) -> Path | None:
    return next((file for end in _GRAPH_SUFFIXES if (file := Path(f"{prefix}{end}")).is_file()), None)


def _is_graph(file: Path) -> bool:
    if not file.is_file():
        return False
    if file.name in _GRAPH_NAMES or file.suffix == ".pdmodel":
        return True
    if file.suffix != ".json":
        return False
    with file.open("rb") as text:
        return b'"base_code"' in text.read(256)


def _is_training_graph(graph: Path) -> bool:
    """Static-graph training saves its whole program beside each checkpoint."""
    has_weights = any(file.is_file() for file in weights_candidates(graph))
    return graph.with_suffix(".pdparams").is_file() and not has_weights


def _search(top: Path, depth: int = _SEARCH_DEPTH) -> Path:
    """The one model nearest to `top`."""
    folders, checkpoints = [top], []
    for _ in range(depth + 1):
        # Hidden names include the "._model.pdmodel" that macOS puts in archives.
        entries = [
            entry
            for folder in folders
            if folder == top or os.access(folder, os.R_OK | os.X_OK)
            for entry in sorted(folder.iterdir())
            if not entry.name.startswith(".")
        ]
        graphs = [entry for entry in entries if _is_graph(entry) and not _is_training_graph(entry)]
        # One model saved in both formats has one weights file.
        graphs = [g for g in graphs if g.suffix != ".pdmodel" or g.with_suffix(".json") not in graphs]
        if len(graphs) == 1:
            return graphs[0]
        if graphs:
            listing = "".join(f"\n  {graph}" for graph in graphs)
            raise ModelFileError(f"{top} holds {len(graphs)} models. Give the path of one:{listing}")
        checkpoints += [entry for entry in entries if entry.suffix in _CHECKPOINT_SUFFIXES]
        folders = list(islice(filter(Path.is_dir, entries), _SEARCH_FOLDERS))
    if checkpoints:
        raise checkpoint_error(max(checkpoints, key=lambda file: file.suffix == ".pdparams"))
    raise ModelFileError(
        f"{top} holds no Paddle inference model: expected a graph named *.pdmodel, model.json, "
        "inference.json, __model__ or model."
    )
