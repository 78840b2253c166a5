"""The table of generated files."""

import subprocess
import sys
import sysconfig
from pathlib import Path

from tools.generate import cpp_descriptors, paddle_ops, python_api, reference

ROOT = Path(__file__).parents[2]


def generated_files() -> dict[str, str]:
    """What each generated file should hold, by its path in the repository."""
    cpp = {
        "custom_ops_cpp/core/ops.h": cpp_descriptors.header(),
        "custom_ops_cpp/core/ops.cpp": cpp_descriptors.source(),
        "tests/fuzz/attribute_kinds.h": cpp_descriptors.attribute_kinds(),
    }
    return {
        "ort_detops/ops.py": _formatted_python(python_api.builders()),
        "ort_detops/numpy_ops.py": _formatted_python(python_api.numpy_calls()),
        **{path: _formatted_cpp(path, source) for path, source in cpp.items()},
        "docs/paddle-ops.md": paddle_ops.page(),
        **reference.pages(),
    }


def _formatted_python(source: str) -> str:
    return _filtered(source, sys.executable, "-m", "ruff", "format", "-")


def _formatted_cpp(path: str, source: str) -> str:
    clang_format = Path(sysconfig.get_path("scripts")) / "clang-format"
    return _filtered(source.rstrip() + "\n", str(clang_format), f"--assume-filename={path}")


def _filtered(source: str, *command: str) -> str:
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True, cwd=ROOT).stdout
