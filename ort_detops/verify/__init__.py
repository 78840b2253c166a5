"""Check that a model gives the answers that it should."""

from ort_detops.verify.comparing import Comparison, Row, Tolerance, assert_matches, compare

__all__ = ["Comparison", "Row", "Tolerance", "assert_matches", "compare"]
