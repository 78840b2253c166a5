"""Check the CUDA kernels on this machine's GPU: build, test, run compute-sanitizer, and benchmark.

It works offline. It needs nvcc, CMake 3.24, ONNX Runtime's headers (see ONNXRUNTIME_INCLUDE_DIR), and
ort-detops installed with pytest and either runtime wheel. Peers are timed if they are installed.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import onnxruntime

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))  # It also runs as a script.

from tools.cuda_stubs import build_stubs  # noqa: E402

STEPS = ("kernels", "provider", "sanitizer", "benchmark")
PYTEST: tuple[str, ...] = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--capture=sys")
CPU_ONLY = "text_boxes", *(f"channels_last_{op}" for op in ("conv", "separable", "group", "pool"))
PYTEST += ("-k", " and ".join(f"not {op}" for op in CPU_ONLY))
GOLDEN, HARD_CASES, RCNN = "tests/golden", "tests/cuda/check_kernels.py", "tests/cuda/check_rcnn.py"
# These need no result of the runtime's own kernels.
OUR_OPS_ALONE = (
    "tests/cuda/check_provider.py",
    "tests/ops/test_bad_input.py",
    "tests/ops/test_threads.py::test_one_session_serves_many_threads",
)


def run(title: str, command: Sequence[str | Path], variables: Mapping[str, str] | None = None) -> bool:
    print(f"== {title}", flush=True)
    start = time.monotonic()
    passed = subprocess.run(command, cwd=ROOT, env={**os.environ, **(variables or {})}).returncode == 0
    print(f"== {title}: {'passed' if passed else 'FAILED'} in {time.monotonic() - start:.0f} s", flush=True)
    return passed


class Gpu:
    folder = ROOT / "build/gpu"
    settings: tuple[str, ...] = ("-DORT_DETOPS_CUDA=ON", "-DCMAKE_CUDA_ARCHITECTURES=native")
    targets: tuple[str, ...] = ("cuda_bridge",)
    benchmark_options: tuple[str, ...] = ()
    provider_tests: tuple[str, ...] = (GOLDEN, RCNN, "tests/cuda/check_placement.py", *OUR_OPS_ALONE)

    def built(self, name: str) -> str:
        return str(self.folder / f"tests/cuda/lib{name}.so")

    def variables(self) -> dict[str, str]:
        return {
            "ORT_DETOPS_LIBRARY": self.built("cuda_bridge"),
            "NVIDIA_TF32_OVERRIDE": "0",  # The runtime's own convolutions would be less exact than the CPU's.
            "PYTHONPATH": os.pathsep.join(
                [str(ROOT / "tests"), *filter(None, [os.environ.get("PYTHONPATH")])]
            ),
        }

    def build(self) -> bool:
        configure = ["cmake", "-S", ".", "-B", str(self.folder), f"-DPython_EXECUTABLE={sys.executable}"]
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count())
        compile_all = ["cmake", "--build", str(self.folder), "-j", jobs, "--target"]
        return run("configure", [*configure, "-DORT_DETOPS_CUDA_TESTS=ON", *self.settings]) and run(
            "build", [*compile_all, *self.targets]
        )

    def kernels(self) -> bool:
        tests = [
            GOLDEN,
            HARD_CASES,
            RCNN,
            *(f"tests/ops/test_{name}.py" for name in ("definitions", "peers", "pytorch")),
        ]
        return run("kernels", [*PYTEST, *tests], self.variables())

    def provider_variables(self) -> dict[str, str] | None:
        return {} if "CUDAExecutionProvider" in onnxruntime.get_available_providers() else None

    def provider(self) -> bool | None:
        if (variables := self.provider_variables()) is None:
            print("== provider: not run, since onnxruntime-gpu is not installed")
            return None
        variables = self.variables() | variables | {"ORT_DETOPS_TEST_DEVICE": "cuda"}
        return run("provider", [*PYTEST, *self.provider_tests], variables)

    def sanitizer(self) -> bool:
        nvcc = Path(shutil.which("nvcc") or "nvcc").resolve()
        if not (
            program := shutil.which("compute-sanitizer") or shutil.which(nvcc.with_name("compute-sanitizer"))
        ):
            print("== sanitizer: FAILED, since compute-sanitizer is neither on the PATH nor beside nvcc")
            return False
        results = [
            run(
                tool,
                [program, "--tool", tool, "--error-exitcode", "1", *PYTEST, GOLDEN, HARD_CASES],
                self.variables(),
            )
            for tool in ("memcheck", "racecheck", "synccheck", "initcheck")
        ]
        return all(results)

    def benchmark(self) -> bool:
        command = [sys.executable, "tests/cuda/benchmark.py", *self.benchmark_options]
        return run("benchmark", command, self.variables())


class Emulation(Gpu):
    """The same checks on the CPU.

    Every step runs under AddressSanitizer and UBSan, and the CUDA provider loads on stub libraries.
    """

    folder = ROOT / "build/emulated-gpu"
    settings = (
        "-DORT_DETOPS_CUDA=OFF",
        "-DORT_DETOPS_SANITIZE=ON",
        "-DORT_DETOPS_WERROR=ON",
        "-DCMAKE_CXX_COMPILER=g++",
        "-DCMAKE_CXX_FLAGS_RELEASE=-O1 -g1",
    )
    targets = ("cuda_bridge", "cuda_mistakes")
    benchmark_options = ("--emulate",)
    provider_tests = OUR_OPS_ALONE

    def __init__(self, gpu_wheel: Path) -> None:
        self.gpu_wheel = gpu_wheel.resolve()

    def build(self) -> bool:
        if built := super().build():
            build_stubs(self.gpu_wheel, Path(self.built("cuda_emulation")), self.folder / "stubs")
        return built

    def variables(self) -> dict[str, str]:
        # Python is not built with the sanitizer, which has to load first and then find C++'s exceptions.
        libraries = [
            subprocess.check_output(["g++", f"-print-file-name={name}.so"], text=True).strip()
            for name in ("libasan", "libstdc++")
        ]
        options = "detect_leaks=0:detect_stack_use_after_return=0:malloc_context_size=0:quarantine_size_mb=32"
        return super().variables() | {"LD_PRELOAD": " ".join(libraries), "ASAN_OPTIONS": options}

    def provider_variables(self) -> dict[str, str]:
        # First on the path, it takes the place of onnxruntime, whose module has the same name.
        path = os.pathsep.join([str(self.gpu_wheel), self.variables()["PYTHONPATH"]])
        return {"PYTHONPATH": path, "LD_LIBRARY_PATH": str(self.folder / "stubs")}

    def sanitizer(self) -> bool:
        variables = self.variables() | self.provider_variables()
        return run("the emulation's own checks", [*PYTEST, "tests/cuda/check_emulation.py"], variables)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=STEPS, default=STEPS, help="the steps to run after the build"
    )
    parser.add_argument(
        "--emulate",
        type=Path,
        nargs="?",
        const=ROOT / "build/ci/gpu-wheel",
        metavar="FOLDER",
        help="use the CPU; needs g++, and `pip install --no-deps --target FOLDER onnxruntime-gpu`",
    )
    arguments = parser.parse_args()
    target = Emulation(arguments.emulate) if arguments.emulate else Gpu()
    if not target.build():
        return 1
    results = {step: getattr(target, step)() for step in arguments.only}
    words = {True: "passed", False: "FAILED", None: "not run"}
    print("; ".join(f"{step} {words[result]}" for step, result in results.items()))
    return int(False in results.values())


if __name__ == "__main__":
    sys.exit(main())
