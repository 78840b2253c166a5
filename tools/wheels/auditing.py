"""Reads a built library, and checks that it loads wherever its wheel's tag promises."""

import re
from collections.abc import Iterator
from pathlib import Path

import lief

from tools.wheels.platforms import GLIBC, MACOS, Platform

EXPORTS = {"RegisterCustomOps", "OrtDetopsCudaProblem"}
# What every installation of the system has.
_SYSTEM_LIBRARY = re.compile(
    r"lib(c|m|dl|pthread)\.so\.\d|ld-linux-[\w-]+\.so\.\d"
    r"|(kernel32|ntdll|advapi32|api-ms-win-crt-[\w-]+)\.dll"
    r"|/usr/lib/libSystem\.B\.dylib",
    re.IGNORECASE,
)
# Zig's linker can't hide these. `new` and `delete` are weak, so those of the system's C++ library prevail.
_ALWAYS_IN_MACH_O = re.compile(r"_Z(nwm|nam|dlPvm?|daPvm?)(St11align_val_t)?|__dso_handle|_mh_dylib_header")


def problems_of(library: Path, platform: Platform) -> list[str]:
    binary = lief.parse(library)
    if isinstance(binary, lief.ELF.Binary):
        machine, problems = binary.header.machine_type.name, list(_elf_problems(binary))
        exported = {str(symbol.name) for symbol in binary.dynamic_symbols if symbol.exported}
        needed = [str(name) for name in binary.libraries]
    elif isinstance(binary, lief.PE.Binary):
        machine, problems = binary.header.machine.name, []
        exported = {str(function.name) for function in binary.exported_functions}
        needed = [str(name) for name in binary.libraries]
    elif isinstance(binary, lief.MachO.Binary):
        machine, problems = binary.header.cpu_type.name, list(_mach_o_problems(binary))
        names = (str(symbol.name).removeprefix("_") for symbol in binary.exported_symbols)
        exported = {name for name in names if not _ALWAYS_IN_MACH_O.fullmatch(name)}
        needed = [each.name for each in binary.libraries if each.command != each.TYPE.ID_DYLIB]
    else:
        return ["it is not a library"]
    if machine != platform.machine:
        problems.append(f"it is for the processor {machine}, not {platform.machine}")
    problems += [f"it needs {name}" for name in needed if not _SYSTEM_LIBRARY.fullmatch(name)]
    problems += [f"it does not export {name}" for name in sorted(EXPORTS - exported)]
    problems += [f"it also exports {name}" for name in sorted(exported - EXPORTS)]
    return problems


def _elf_problems(binary: lief.ELF.Binary) -> Iterator[str]:
    for requirement in binary.symbols_version_requirement:
        for version in requirement.get_auxiliary_symbols():
            glibc = re.fullmatch(r"GLIBC_(\d+)\.(\d+)(\.\d+)?", str(version.name))
            if not glibc or (int(glibc[1]), int(glibc[2])) > GLIBC:
                yield f"it needs the symbol version {version.name!s}"
    for symbol in binary.dynamic_symbols:
        # The linker leaves a function that the oldest glibc lacks without a version, and does not complain.
        is_versioned = symbol.symbol_version is not None and symbol.symbol_version.has_auxiliary_version
        is_undefined = symbol.shndx == 0 and symbol.binding == symbol.BINDING.GLOBAL
        if is_undefined and not is_versioned:
            yield f"it needs {symbol.name!s}, which no library of the system defines"


def _mach_o_problems(binary: lief.MachO.Binary) -> Iterator[str]:
    if not binary.build_version or tuple(binary.build_version.minos[:2]) > MACOS:
        yield "it needs a newer macOS than its wheel's tag says"
    if not binary.has_code_signature:
        yield "it has no signature, without which macOS on Arm refuses to load it"
