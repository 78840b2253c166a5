from types import SimpleNamespace

import onnx
import pytest

from ort_detops_exporters import optimize_onnx


@pytest.fixture
def optimized(tmp_path):
    """Sends a model through `optimize_onnx`. By default the test is left to compare the answers."""

    def optimized(model, check=False, **options):
        onnx.save(model, tmp_path / "old.onnx")
        result = optimize_onnx(
            tmp_path / "old.onnx", tmp_path / "new.onnx", check=check, threads=1, **options
        )
        new = onnx.load(tmp_path / "new.onnx")
        onnx.checker.check_model(new)
        left = [outcome.reason for outcome in result.outcomes if outcome.reason]
        return SimpleNamespace(model=new, left=left, check=result.check, changed=result.changed)

    return optimized
