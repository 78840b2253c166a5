"""Check that a model gives the answers that it should."""

from ort_detops.verify.comparing import Comparison, Row, assert_matches, compare
from ort_detops.verify.replaying import replay
from ort_detops.verify.report import Report
from ort_detops.verify.tolerance import Tolerance

__all__ = ["Comparison", "Report", "Row", "Tolerance", "assert_matches", "compare", "replay"]
