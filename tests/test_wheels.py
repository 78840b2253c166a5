"""The guards of a release: the audit of each library, and the refusal of compilers that can't work."""

import subprocess
import sysconfig
from pathlib import Path

import pytest

from tools.wheels.auditing import problems_of
from tools.wheels.platforms import LINUX_ARM, LINUX_X86

ENTRY_POINTS = 'extern "C" void RegisterCustomOps() {}\nextern "C" void OrtDetopsCudaProblem() {}\n'
only_on_x86_linux = pytest.mark.skipif(
    sysconfig.get_platform() != "linux-x86_64", reason="audits what this machine's compiler builds"
)


def compiled(folder, source):
    library = folder / "library.so"
    command = ["c++", "-shared", "-fPIC", "-Wl,--as-needed", "-xc++", "-", "-o", library]
    subprocess.run(command, input=source, text=True, check=True)
    return library


@only_on_x86_linux
def test_a_plain_library_passes_for_its_own_processor(tmp_path):
    library = compiled(tmp_path, ENTRY_POINTS)
    assert problems_of(library, LINUX_X86) == []
    assert problems_of(library, LINUX_ARM) == ["it is for the processor X86_64, not AARCH64"]


@only_on_x86_linux
@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ('extern "C" int gettid(); int id = gettid();', "needs the symbol version GLIBC_2.30"),
        ("int* number = new int;", "needs libstdc++.so.6"),
        ('extern "C" int absent(); int number = absent();', "needs absent, which no library"),
        ('extern "C" void helper() {}', "also exports helper"),
        ("#define RegisterCustomOps Register\n", "does not export RegisterCustomOps"),
    ],
)
def test_the_audit_names_each_fault(tmp_path, source, problem):
    assert problem in "\n".join(problems_of(compiled(tmp_path, source + ENTRY_POINTS), LINUX_X86))


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ("WIN32=ON CMAKE_CXX_COMPILER_ID=MSVC", "-T ClangCL"),
        ("WIN32=ON CMAKE_CXX_COMPILER_ID=GNU", "-T ClangCL"),
        ("CMAKE_CXX_COMPILER_ID=NVHPC", "needs GCC or Clang"),
        ("CMAKE_CXX_COMPILER_ID=AppleClang CMAKE_OSX_ARCHITECTURES=arm64;x86_64", "one architecture"),
    ],
)
def test_a_build_that_cannot_work_says_why(settings, advice):
    script = Path(__file__).parents[1] / "cmake/Compiler.cmake"
    command = ["cmake", *(f"-D{setting}" for setting in settings.split()), "-P", script]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode and advice in " ".join(result.stderr.split())
