"""Arguments that several commands take."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ort_detops.errors import DetopsError
from ort_detops.extras import require
from ort_detops.providers import Provider

ModelArgument = Annotated[Path, typer.Argument(help="An exported .onnx file.")]
DeviceOption = Annotated[
    str, typer.Option(help="Where the model runs: cpu, cuda, cuda:1, tensorrt, or another provider.")
]
ProviderOption = Annotated[
    list[str] | None, typer.Option(metavar="NAME=VALUE", help="For the device's provider. May be repeated.")
]
ThreadsOption = Annotated[int | None, typer.Option(min=1, help="CPU threads. Default: one a core.")]
TargetOption = Annotated[
    Literal["default", "cpu", "standard"],
    typer.Option(
        help="With cpu, use faster convolutions that only the CPU has. "
        "With standard, write only standard ONNX ops: the file needs no op library."
    ),
]
AddressOption = Annotated[
    str | None, typer.Option(help="With --ray: the cluster to join. Default: start a local Ray.")
]


def output_file(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, parser=_file_path, metavar="FILE")


def _file_path(typed: str | Path) -> Path:
    if str(typed).endswith(("/", os.sep)):  # Path drops the slash, and a file would take the folder's name.
        raise DetopsError(f"{typed} names a folder; add the name of the file to write")
    return Path(typed)


def provider_of(device: str, typed: Sequence[str] | None) -> Provider:
    options = {}
    for text in typed or ():
        name, equals, value = text.partition("=")
        if not (equals and name.strip()):
            raise DetopsError(f"--provider-option must look like gpu_mem_limit=2000000000; got {text!r}")
        options[name.strip()] = value.strip()
    return Provider(device, options)


def check_ray(ray: bool, address: str | None) -> None:
    if address and not ray:
        raise DetopsError("--address names the cluster for --ray, which is missing")
    if ray:
        require("ray", extra="ray")


def photo_files(paths: Sequence[Path]) -> list[Path]:
    """The files that were named and those in the folders, each once."""
    from ort_detops.photos.loading import collect_photos

    return collect_photos(paths)
