"""Rules about where things stand in the source."""

import ast
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = (ROOT / "ort_detops", ROOT / "exporters/ort_detops_exporters")


def nodes_of(path):
    return ast.walk(ast.parse(path.read_text(encoding="utf-8")))


def test_no_two_public_classes_share_a_name():
    nodes = (node for package in PACKAGES for path in package.rglob("*.py") for node in nodes_of(path))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []
