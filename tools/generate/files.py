"""The table of generated files."""

import subprocess
import sys
from pathlib import Path

from tools.generate import python_api, reference

ROOT = Path(__file__).parents[2]


def generated_files() -> dict[str, str]:
    """What each generated file should hold, by its path in the repository."""
    return {
        "ort_detops/ops.py": _formatted_python(python_api.builders()),
        "ort_detops/numpy_ops.py": _formatted_python(python_api.numpy_calls()),
        **reference.pages(),
    }


def _formatted_python(source: str) -> str:
    command = [sys.executable, "-m", "ruff", "format", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True, cwd=ROOT).stdout
