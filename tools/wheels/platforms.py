"""The platforms that get a wheel."""

from dataclasses import dataclass

GLIBC = (2, 28)  # Debian 10, Ubuntu 20.04, RHEL 8, JetPack 5, and all that came later.
MACOS = (13, 0)


@dataclass(frozen=True)
class Platform:
    name: str
    zig_target: str
    wheel_tag: str
    library: str  # The file's name.
    machine: str  # As LIEF names the processor in the library's header.
    archive_format: str = "gztar"


def _linux(processor: str, machine: str) -> Platform:
    major, minor = GLIBC
    return Platform(
        name=f"linux-{processor}",
        zig_target=f"{processor}-linux-gnu.{major}.{minor}",
        wheel_tag=f"manylinux_{major}_{minor}_{processor}",
        library="libort_detops.so",
        machine=machine,
    )


LINUX_X86 = _linux("x86_64", "X86_64")
LINUX_ARM = _linux("aarch64", "AARCH64")
WINDOWS = Platform(
    name="windows-x86_64",
    zig_target="x86_64-windows-gnu",
    wheel_tag="win_amd64",
    library="ort_detops.dll",
    machine="AMD64",
    archive_format="zip",
)
MACOS_ARM = Platform(
    name="macos-arm64",
    zig_target=f"aarch64-macos.{MACOS[0]}.{MACOS[1]}",
    wheel_tag=f"macosx_{MACOS[0]}_{MACOS[1]}_arm64",
    library="libort_detops.dylib",
    machine="ARM64",
)
PLATFORMS = {platform.name: platform for platform in (LINUX_X86, LINUX_ARM, WINDOWS, MACOS_ARM)}
