"""Paddle's predictor as `verify` uses it, played by an export. `tools.matrix` runs the real ones."""

__version__ = "2.6.stand-in"
