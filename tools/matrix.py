"""The version matrix: `python -m tools.matrix [--quick]`, from the project's root.

Runs `tests/compatibility` with the one built library on three releases of ONNX Runtime. Without --quick,
three Paddles also save one detector, and their answers are compared with the exports' and with each other.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ort_detops.verify import compare
from ort_detops.verify.recording import read_cases

# Old runtimes need NumPy 1, and pip then picks an ml_dtypes that can use it.
RUNTIMES = {
    "1.17": ["onnxruntime==1.17.*", "numpy<2", "ml_dtypes"],
    "1.24": ["--no-deps", "onnxruntime==1.24.*"],
    "newest": ["--no-deps", "--upgrade", "onnxruntime"],
}
PADDLES = {
    "1.8": ["paddlepaddle==1.8.5", "protobuf<3.21", "opencv-python<4.3"],
    "2.6": ["paddlepaddle==2.6.2", "numpy<2", "setuptools"],
    "3.3": ["paddlepaddle==3.3.1", "setuptools"],
}
_PIP = (
    "-m",
    "pip",
    "install",
    "--quiet",
    "--no-compile",
    "--disable-pip-version-check",
    "--no-warn-conflicts",
)
_IS_USED = """
import onnxruntime, sys
print("ONNX Runtime", onnxruntime.__version__)
sys.exit(not onnxruntime.__file__.startswith(sys.argv[1]))
"""


def succeeds(*command: object, **environment: str) -> bool:
    return subprocess.run([*map(str, command)], env=os.environ | environment, check=False).returncode == 0


def require(*command: object) -> None:
    if not succeeds(*command):
        sys.exit(f"failed: {' '.join(map(str, command))}")


def check_runtime(name: str, cache: Path) -> bool:
    """Run the compatibility tests on one release of ONNX Runtime.

    The release is installed into a folder that comes before this environment's packages.
    """
    folder = (cache / f"onnxruntime-{name}").absolute()
    if name == "newest" or not (folder / "onnxruntime").is_dir():
        require(sys.executable, *_PIP, "--target", folder, *RUNTIMES[name])
    return succeeds(sys.executable, "-c", _IS_USED, folder, PYTHONPATH=str(folder)) and succeeds(
        sys.executable, "-m", "pytest", "-q", "tests/compatibility", PYTHONPATH=str(folder)
    )


def paddle_python(name: str, cache: Path, base: str) -> Path:
    python, done = cache / f"paddle-{name}/bin/python", cache / f"paddle-{name}/installed"
    if not done.exists():
        require(base, "-m", "venv", done.parent)
        require(python, *_PIP, "--upgrade", "pip")
        require(python, *_PIP, *PADDLES[name])
        done.touch()
    return python


def check_paddle(python: Path, folder: Path) -> bool:
    """Save a detector with one Paddle, export it, and compare the answers.

    Leaves the Paddle model in `folder`/paddle, beside its export and Paddle's answers.
    """
    saved, model, command = folder / "paddle", folder / "model.onnx", (sys.executable, "-m", "ort_detops.cli")
    require(python, "tests/compatibility/save_fpn.py", saved)
    require(*command, "export", saved, "-o", model)
    return succeeds(
        *command, "verify", model, "--paddle", saved, "--paddle-python", python, "--record", folder
    )


def paddles_agree(recordings: Sequence[Path]) -> bool:
    first, *others = (
        [list(case.expected.values()) for case in read_cases(each, [], [])] for each in recordings
    )
    results = [compare(*pair) for other in others for pair in zip(other, first, strict=True)]
    print(*results, sep="\n")
    return all(results) and any(result.matched for result in results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="use Paddle's stored answers, and install no Paddle"
    )
    parser.add_argument(
        "--cache", type=Path, default=Path("build/matrix"), help="where releases are installed"
    )
    parser.add_argument("--python37", default="python3.7", help="the interpreter for Paddle 1.8")
    options = parser.parse_args()
    results = {f"ONNX Runtime {name}": check_runtime(name, options.cache) for name in RUNTIMES}
    if not options.quick:
        with tempfile.TemporaryDirectory() as scratch:
            for name in PADDLES:
                python = paddle_python(
                    name, options.cache, options.python37 if name == "1.8" else sys.executable
                )
                results[f"Paddle {name} against its export"] = check_paddle(python, Path(scratch, name))
            results["The Paddles against each other"] = paddles_agree(
                [Path(scratch, name) for name in PADDLES]
            )
    for name, passed in results.items():
        print(f"{name}: {'passed' if passed else 'FAILED'}")
    sys.exit(not all(results.values()))


if __name__ == "__main__":
    main()
