"""Where `ort-detops run` writes, and the checks of that before any work starts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ort_detops.cli.outputs import STDOUT, check_outputs, check_report, first_bytes
from ort_detops.errors import DetopsError

_JOURNAL_SUFFIX = ".unfinished"


@dataclass(frozen=True)
class RunPaths:
    json: Path | None
    coco: Path | None
    parquet: Path | None
    pictures: Path | None

    @property
    def coco_boxes(self) -> Path | None:
        """Where a model with masks gets COCO results for its boxes."""
        if self.coco and self.coco != STDOUT:
            return self.coco.with_name(f"{self.coco.stem}.bbox{self.coco.suffix}")
        return None

    @property
    def reports(self) -> list[Path]:
        """The files of results that the user named."""
        printable = [path for path in (self.json, self.coco) if path and path != STDOUT]
        return [*printable, self.parquet] if self.parquet else printable

    @property
    def is_piped(self) -> bool:
        return STDOUT in (self.json, self.coco)

    @property
    def journal(self) -> Path | None:
        """Where `--resume` finds what is done. None if the run only prints."""
        if self.reports:
            return self.reports[0].with_name(self.reports[0].name + _JOURNAL_SUFFIX)
        return self.pictures / f"pictures{_JOURNAL_SUFFIX}" if self.pictures else None

    def check(self, pictures: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
        if self.json == self.coco == STDOUT:
            raise DetopsError("only one of --json and --coco can go to standard output")
        outputs = [*self.reports, *filter(_may_be_written, filter(None, pictures))]
        if self.pictures:  # Even if no picture's name is left to check, their folder is.
            outputs.append(self.pictures / f"picture{_JOURNAL_SUFFIX}")
        check_outputs(self.reports, [])  # First, since the names below are made from theirs.
        check_outputs(filter(None, [*outputs, self.coco_boxes, self.journal]), filter(None, inputs))
        check_report("--json", self.json, ".json", b"[")
        check_report("--coco", self.coco, ".json", b"[")
        check_report("--parquet", self.parquet, ".parquet", b"PAR1")
        for path in filter(None, (self.coco, self.coco_boxes)):
            if first_bytes(path, 1) == b"{":
                raise DetopsError(
                    f"--coco names the file to write; if {path} holds annotations, use --annotations"
                )


def picture_paths(photos: Sequence[Path], folder: Path, suffix: str) -> list[Path]:
    """Each photo's picture. Photos of one name are numbered, also if only their case differs."""
    paths, uses = [], dict[str, int]()
    for photo in photos:
        stem = name = photo.stem
        while name.casefold() in uses:
            uses[stem.casefold()] += 1
            name = f"{stem}-{uses[stem.casefold()]}"
        uses[name.casefold()] = 1
        paths.append(folder / f"{name}{suffix}")
    return paths


def _may_be_written(picture: Path) -> bool:
    """Whether the name is possible. A picture whose name isn't fails in its turn, and stops no others."""
    try:
        return not picture.is_dir()
    except OSError:  # The name is too long. Linux counts its bytes, and Windows and macOS its characters.
        return False
