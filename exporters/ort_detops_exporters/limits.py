"""What a model may ask of the exporter. The largest detectors stay well below all of these."""

from .errors import ModelFileError

MAX_GRAPH_BYTES = 256 << 20
MAX_ARCHIVE_BYTES = 4 << 30  # Once unpacked.
MAX_ARCHIVE_MEMBERS = 20_000
MAX_OPS = 200_000
MAX_NESTING = 16
MAX_RANK = 9  # Paddle's own.
MAX_SIZE = 2**63 - 1  # Of an axis. ONNX's own.
STEPS_PER_OP = 200
SPARE_STEPS = 20_000


class WorkLimit:
    """Counts visits to ops, and ONNX nodes made. Each level of nested loops multiplies them."""

    def __init__(self, op_count: int) -> None:
        self._limit = SPARE_STEPS + STEPS_PER_OP * op_count
        self._steps = 0

    def spend(self, steps: int = 1) -> None:
        self._steps += steps
        if self._steps > self._limit:
            raise ModelFileError(
                f"The graph takes over {self._limit:,} steps to export, the limit for its size."
            )
