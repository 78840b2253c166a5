"""Stand-ins for NVIDIA's libraries, on which the real CUDA provider of onnxruntime-gpu loads without a GPU.

Placement, copies, the arena, streams and graph capture are then the runtime's own code. Our kernels run under
the emulation, and the runtime's do nothing.

`python -m tools.cuda_stubs WHEEL FOLDER` builds them without sanitizers, for LD_LIBRARY_PATH.
"""

import re
import subprocess
import sys
from pathlib import Path

EMULATION = Path(__file__).resolve().parents[1] / "tests/cuda/emulation"


def build_stubs(wheel: Path, emulation_library: Path, folder: Path) -> None:
    """Write a library into `folder` for each that the provider links. `wheel` is where pip unpacked it."""
    provider = wheel / "onnxruntime/capi/libonnxruntime_providers_cuda.so"
    linked = re.findall(
        r"NEEDED.*\[(libcu.*)\]", subprocess.check_output(["readelf", "-d", provider], text=True)
    )
    undefined = subprocess.check_output(["nm", "-D", "--undefined-only", provider], text=True)
    symbols = re.findall(r"U (_*cu\w+)@?(\S*)", undefined)  # Only the driver's have no version.
    folder.mkdir(parents=True, exist_ok=True)
    for library in linked:
        is_driver = library.startswith("libcuda.")
        names = [name for name, version in symbols if version == ("" if is_driver else library)]
        source, versions = folder / f"{library}.cpp", folder / f"{library}.map"
        source.write_text(
            "".join(f'extern "C" [[gnu::weak]] long {name}() {{ return 0; }}\n' for name in names)
        )
        versions.write_text(f"{library} {{ global: *; }};\n")
        command: list[str | Path] = ["g++", "-std=c++17", "-shared", "-fPIC", source, "-o", folder / library]
        command += [f"-Wl,-soname,{library},--version-script,{versions}", "-Wall", "-Wextra", "-Werror"]
        if library.startswith("libcudart."):
            command += [f"-I{EMULATION}", EMULATION / "stub_runtime.cpp", emulation_library]
            command += [f"-Wl,-rpath,{emulation_library.parent}"]
        subprocess.run(command, check=True)


def main(wheel: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    library = folder / "libcuda_emulation.so"
    flags = ["-std=c++17", "-O1", "-shared", "-fPIC", "-fcf-protection=none", f"-I{EMULATION}"]
    sources = [EMULATION / "blocks.cpp", EMULATION / "runtime.cpp"]
    subprocess.run(["g++", *flags, *sources, "-o", library], check=True)
    build_stubs(wheel, library, folder)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
