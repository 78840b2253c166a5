"""Paddle's weights: one record per tensor, in one file or in a file each."""

import math
import struct
from collections.abc import Collection
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from ..errors import MissingWeightsError, ModelFileError
from ..limits import MAX_RANK
from ..program import DTYPES, Program, Variable, walk
from .files import opened
from .locate import weights_candidates
from .messages import TensorDescMessage

_MAX_DESC_BYTES = 256


def needed_parameters(program: Program) -> list[str]:
    wanted = {name for op in walk(program.ops) for name in op.reads} | {name for _, name in program.fetches}
    wanted.difference_update(program.feeds)
    return [name for name in program.parameters if name in wanted]


def read_weights(graph: Path, program: Program) -> dict[str, NDArray[Any]]:
    """Read, from beside the graph, the parameters that it uses."""
    needed = needed_parameters(program)
    wanted = set(needed)
    if not needed:
        return {}
    candidates = weights_candidates(graph)
    if combined := next((file for file in candidates if file.exists()), None):
        return _read_file(combined, program, program.parameters, wanted)

    files = {name: _own_file(graph.parent, name) for name in needed}
    if any(file.exists() for file in files.values()):
        return {name: _read_file(file, program, [name], wanted)[name] for name, file in files.items()}
    # People rename one file of the pair.
    strays = [file for file in graph.parent.glob("*.pdiparams") if not file.name.startswith(".")]
    if len(strays) == 1 and not any(strays[0].with_suffix(end).exists() for end in (".pdmodel", ".json")):
        return _read_file(strays[0], program, program.parameters, wanted)
    raise MissingWeightsError(
        f"The weights of {graph} are missing: expected {candidates[0].name} beside it, or a file for each "
        f"parameter, such as {needed[0]!r}."
    )


def _own_file(folder: Path, name: str) -> Path:
    try:
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            (folder / name).exists()
            return folder / name
    except (OSError, ValueError, RuntimeError):
        raise ModelFileError(f"The parameter name {name!r} cannot be a file's name in {folder}.") from None
    raise ModelFileError(f"The parameter {name!r} points outside the model's folder, {folder}.")


def _read_file(
    path: Path, program: Program, names: list[str], wanted: Collection[str]
) -> dict[str, NDArray[Any]]:
    arrays = {}
    with opened(path) as (file, size):
        for position, name in enumerate(names, 1):
            try:
                dtype, shape = _read_header(file, size)
                _check_match(shape, program.variables[name])
            except ModelFileError as error:
                where = f"parameter {name!r} ({position} of {len(names)})"
                raise ModelFileError(f"{path}: {where} {error}.") from None
            if name in wanted:
                arrays[name] = np.fromfile(file, dtype, math.prod(shape)).reshape(shape)
            else:
                file.seek(math.prod(shape) * dtype.itemsize, 1)
        if extra := size - file.tell():
            raise ModelFileError(
                f"{path} has {extra:,} bytes left after the {len(names)} parameters that the graph expects. "
                "The graph and the weights must come from the same export."
            )
    return arrays


def _read_header(file: BinaryIO, size: int) -> tuple[np.dtype[Any], tuple[int, ...]]:
    def require(count: int) -> int:
        if count > (left := size - file.tell()):
            raise ModelFileError(
                f"needs {count:,} bytes, but {left:,} are left: the file is truncated, or is another model's"
            )
        return count

    def unpack(layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, file.read(require(struct.calcsize(layout))))

    corrupt = ModelFileError("has no valid header: the file is corrupt, or does not hold Paddle weights")
    version, lod_levels = unpack("<IQ")
    if version != 0 or lod_levels > MAX_RANK:
        raise corrupt
    for _ in range(lod_levels):
        file.seek(require(unpack("<Q")[0]), 1)
    version, desc_bytes = unpack("<II")
    if version != 0 or desc_bytes > _MAX_DESC_BYTES:
        raise corrupt
    try:
        desc = TensorDescMessage.FromString(file.read(require(desc_bytes)))
    except DecodeError:
        raise corrupt from None
    shape = tuple(desc.dims)
    if len(shape) > MAX_RANK or min(shape, default=0) < 0 or math.prod(filter(None, shape)) >= 2**60:
        raise corrupt
    if desc.dtype not in DTYPES:
        raise ModelFileError(f"has the unsupported element type {desc.dtype}")
    require(math.prod(shape) * DTYPES[desc.dtype].itemsize)
    return DTYPES[desc.dtype], shape


def _check_match(shape: tuple[int, ...], declared: Variable) -> None:
    # PaddleSlim declares a vector of scales, one per channel, as a single number.
    if declared.shape is None or None in declared.shape or (declared.shape in ((), (1,)) and len(shape) <= 1):
        return
    if [size for size in shape if size != 1] != [size for size in declared.shape if size != 1]:
        raise ModelFileError(
            f"has the shape {list(shape)}, but the graph expects {list(declared.shape)}: the graph and the "
            "weights must come from the same export"
        )
