"""What a model may ask of the exporter. The largest detectors stay well below all of these."""

MAX_GRAPH_BYTES = 256 << 20
MAX_OPS = 200_000
MAX_NESTING = 16
MAX_RANK = 9  # Paddle's own.
MAX_STEPS = 2_000_000  # Visits to ops, plus ONNX nodes made. A loop's body is visited several times.
