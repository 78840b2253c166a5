"""Which tests run on an emulated machine."""

from tools.emulated.machines import Machine, Wine

SAME_BOXES = "tests/platforms/check_same_boxes.py"
_FROZEN_OPS = "tests/compatibility/test_frozen.py::test_an_op_gives_its_frozen_answers"
_KERNELS = ("tests/golden", SAME_BOXES, _FROZEN_OPS)
# Ray and Triton's client are not installed on the machines.
_ALL_COMMANDS = ("tests/cli", "--ignore=tests/cli/test_ray.py", "--ignore=tests/cli/test_triton.py")
_MORE = ("tests/ops", "tests/exporters/test_archives.py", "tests/exporters/test_saving.py")
_QUICK_COMMANDS = ("tests/cli/test_paths.py",)


def suite_of(machine: Machine, *, quick: bool) -> list[str]:
    """The arguments for pytest."""
    arguments = [*_KERNELS, *(_QUICK_COMMANDS if quick else (*_ALL_COMMANDS, *_MORE))]
    if quick and not machine.is_slow:
        arguments += [f"tests/cli/test_{name}.py" for name in ("export", "precision", "run")]
    if isinstance(machine, Wine):
        arguments += ["-m", "not posix"]
    return arguments
