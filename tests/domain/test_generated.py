import json
import subprocess
import sys
from pathlib import Path

import pytest

from ort_detops.domain import OPS

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def generated():
    # In another process, since the checkout on this one's path would hide the installed package.
    script = "import json, tools.generate.files as f; print(json.dumps(f.generated_files()))"
    return json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT))


def test_no_generated_file_is_stale(generated):
    stale = [
        name
        for name, text in generated.items()
        if not (ROOT / name).is_file() or (ROOT / name).read_text(encoding="utf-8") != text
    ]
    assert not stale, "run `python -m tools.generate`"


def test_gitattributes_marks_the_generated_files_and_no_other(generated):
    marked = set()
    for line in (ROOT / ".gitattributes").read_text().splitlines():
        pattern, _, attribute = line.partition(" ")
        if attribute in ("linguist-generated", "-linguist-generated"):
            files = {path.relative_to(ROOT).as_posix() for path in ROOT.glob(pattern.lstrip("/"))}
            marked = marked - files if attribute.startswith("-") else marked | files
    assert marked == set(generated)


def test_there_is_a_page_for_each_op_and_no_other():
    pages = {path.stem for path in ROOT.glob("docs/ops/*.md")}
    assert pages - {"README", "conventions"} == {op.builder_name for op in OPS.values()}
