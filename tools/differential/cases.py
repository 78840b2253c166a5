"""A drawn program with Paddle's results, and its files. Paddle's environment imports this too."""

from __future__ import annotations

import io
import lzma
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Case:
    source: str
    files: dict[str, bytes]  # The graph, and its weights if it has any.
    feeds: dict[str, Array]
    results: list[Array]  # From Paddle's predictor.
    is_steady: bool  # Whether Paddle's eager mode gave the same results.

    def write_model(self, folder: Path) -> Path:
        for name, content in self.files.items():
            (folder / name).write_bytes(content)
        return folder


def save_cases(path: Path, cases: dict[str, Case], *, preset: int = 0) -> None:
    """Write an .npz file that is compressed as a whole, since graphs have much in common."""
    entries: dict[str, Any] = {}
    for title, case in cases.items():
        entries[f"{title}/about/source"] = np.array(case.source.encode())
        entries[f"{title}/about/is_steady"] = np.array(case.is_steady)
        entries |= {
            f"{title}/files/{name}": np.frombuffer(data, np.uint8) for name, data in case.files.items()
        }
        entries |= {f"{title}/feeds/{name}": array for name, array in case.feeds.items()}
        entries |= {f"{title}/results/{index}": array for index, array in enumerate(case.results)}
    content = io.BytesIO()
    np.savez(content, **entries)
    partial = path.with_name(f".{path.name}")
    partial.write_bytes(lzma.compress(content.getvalue(), preset=preset))
    partial.replace(path)


def load_cases(path: Path) -> dict[str, Case]:
    groups: dict[str, dict[str, dict[str, Array]]] = {}
    for key, array in np.load(io.BytesIO(lzma.decompress(path.read_bytes()))).items():
        title, group, name = key.split("/")
        groups.setdefault(title, {}).setdefault(group, {})[name] = array
    return {
        title: Case(
            source=each["about"]["source"].item().decode(),
            files={name: data.tobytes() for name, data in each["files"].items()},
            feeds=each.get("feeds", {}),
            results=list(each["results"].values()),
            is_steady=bool(each["about"]["is_steady"]),
        )
        for title, each in groups.items()
    }


def difference(got: list[Array], wanted: list[Array], *, slack: float = 1.0) -> str | None:
    """Describe the first result that differs in type, shape or value. `slack` scales the tolerance."""
    if len(got) < len(wanted):
        return f"{len(got)} results, wanted {len(wanted)}"
    for index, (mine, theirs) in enumerate(zip(got, wanted, strict=False)):
        if mine.size == theirs.size == 0:  # Paddle often leaves the type and shape of an empty result unset.
            continue
        if (mine.dtype, mine.shape) != (theirs.dtype, theirs.shape):
            return (
                f"result {index}: {mine.dtype}{list(mine.shape)}, wanted {theirs.dtype}{list(theirs.shape)}"
            )
        if theirs.dtype.kind == "f":
            relative = max(1e-4, float(np.finfo(theirs.dtype).eps))
            # A sum that cancels keeps the rounding errors of its terms, which are as large as other results.
            typical = np.median(np.clip(abs(np.nan_to_num(theirs)), 1, 10))
            absolute = 1e-5 * float(typical)
            same = np.isclose(mine, theirs, rtol=relative * slack, atol=absolute * slack, equal_nan=True)
        else:
            same = mine == theirs
        if not np.all(same):
            first = tuple(np.argwhere(~same)[0].tolist())
            count = f"{np.count_nonzero(~same)} of {theirs.size} values differ"
            return f"result {index}: {count}, such as {mine[first]} for {theirs[first]} at {list(first)}"
    return None
