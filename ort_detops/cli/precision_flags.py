"""`export`'s flags for smaller numbers, and what it says of their cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx
import typer

from ort_detops.cli import terminal
from ort_detops_exporters.precision import Tradeoff, measure_tradeoff, to_float16, to_int8
from ort_detops_exporters.precision.int8 import MAX_NOISE, calibration_photos


@dataclass(frozen=True)
class PrecisionFlags:
    fp16: bool
    int8: Sequence[Path]
    int8_noise: float | None

    def check(self, target: str) -> None:
        if self.fp16 and self.int8:
            raise typer.BadParameter("give --fp16 or --int8, not both")
        if self.int8_noise is not None and not self.int8:
            raise typer.BadParameter("--int8-noise goes with --int8")
        if (self.fp16 or self.int8) and target == "cpu":
            raise typer.BadParameter("--target cpu has float32 kernels, so it can't go with --fp16 or --int8")
        if self.int8:
            calibration_photos(self.int8)

    def apply(self, model: onnx.ModelProto) -> onnx.ModelProto:
        if not self.int8:
            return to_float16(model) if self.fp16 else model
        result = to_int8(
            model, self.int8, max_noise=MAX_NOISE if self.int8_noise is None else self.int8_noise
        )
        terminal.say(
            f"Calibrated on {terminal.counted(len(result.photos), 'photo')}: "
            f"{terminal.counted(result.integer_layers, 'layer')} in int8, {result.float_layers} in float32"
        )
        _report(measure_tradeoff(model, result.model, result.photos))
        return result.model


def _report(tradeoff: Tradeoff) -> None:
    speed = tradeoff.float_ms / tradeoff.smaller_ms
    terminal.say(
        f"Speed on this CPU: {tradeoff.smaller_ms:.1f} ms in int8 and {tradeoff.float_ms:.1f} ms in float32, "
        f"so int8 is {speed:.2f} times as fast" + (", and the slower one" if speed < 1 else "")
    )
    if tradeoff.agreement is None:
        terminal.note("these photos gave no detections, so agreement with the float model was not measured")
    else:
        terminal.say(
            f"Agreement with the float model on these photos: {tradeoff.agreement:.3f} of 1. "
            "`ort-detops eval --baseline` measures the loss in AP."
        )
