"""Smaller numbers for a detector's network. What makes boxes of its results stays in float32."""

from .comparing import Tradeoff, measure_tradeoff
from .float16 import to_float16
from .int8 import Int8Model, to_int8

__all__ = ["Int8Model", "Tradeoff", "measure_tradeoff", "to_float16", "to_int8"]
