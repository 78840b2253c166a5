"""`.ci/run` itself, with each step's body replaced by an `echo`."""

import re
import subprocess
from pathlib import Path

import pytest

SCRIPT = (Path(__file__).parents[1] / ".ci/run").read_text()
STEP = re.compile(r"^step_(\w+)\(\) \{(.*?)^\}$", re.MULTILINE | re.DOTALL)
BODIES = dict(STEP.findall(SCRIPT))
NEED_REFERENCE = {
    name
    for name, body in BODIES.items()
    if re.search(r"\$\{?reference\b|\.\./shared", body) and "if [[ -d $reference ]]" not in body
}


@pytest.fixture
def ci(tmp_path):
    script = tmp_path / "clone/.ci/run"
    script.parent.mkdir(parents=True)
    script.write_text(STEP.sub(r"step_\1() { echo ran \1; }", SCRIPT))
    script.chmod(0o755)
    return lambda *steps: subprocess.run([script, *steps], capture_output=True, text=True)


def steps_run(result):
    assert result.returncode == 0, result.stderr
    return set(re.findall(r"^ran (\w+)$", result.stdout, re.MULTILINE))


def test_every_step_runs_beside_the_reference_folder(ci, tmp_path):
    (tmp_path / "shared").mkdir()
    result = ci()
    assert steps_run(result) == set(BODIES)
    assert "left out" not in result.stdout


def test_a_bare_clone_passes_and_names_what_it_left_out(ci):
    result = ci()
    assert steps_run(result) == set(BODIES) - NEED_REFERENCE
    message, names = result.stdout.splitlines()[-1].split(": ")
    assert "left out" in message
    assert set(names.split()) == NEED_REFERENCE


@pytest.mark.parametrize(("step", "cause"), [("models", "needs the folder ../shared"), ("modles", "no step")])
def test_asking_for_a_step_that_cannot_run_fails(ci, step, cause):
    result = ci(step)
    assert result.returncode == 2
    assert cause in result.stderr
