"""Programs and scripts written against a release keep working: its names, parameters and flags all stay.

`released_interface.txt` lists them. At a release, run this file as a script to write that list again.
"""

import importlib
import inspect
import pkgutil
from pathlib import Path

import typer

from ort_detops.cli import app

RELEASED = Path(__file__).with_name("released_interface.txt")
PUBLIC_MODULES = [
    "ort_detops",
    "ort_detops.compatibility",
    "ort_detops.domain",
    "ort_detops.errors",
    "ort_detops.graph",
    "ort_detops.heads",
    "ort_detops.numpy_ops",
    "ort_detops.ops",
    "ort_detops.photos",
    "ort_detops.recipe",
    "ort_detops.serving",
    "ort_detops.session",
    "ort_detops.verify",
    "ort_detops_exporters",
    "ort_detops_exporters.config",
    "ort_detops_exporters.rewrites",
    "ort_detops_exporters.rewrites.formulas",
    "ort_detops_exporters.rewrites.matching",
    "ort_detops_exporters.rewrites.optimize",
    "ort_detops_exporters.rewrites.rule",
]


def public_names(module):
    defined = [
        name for name, item in vars(module).items() if getattr(item, "__module__", "") == module.__name__
    ]
    return [name for name in getattr(module, "__all__", defined) if not name.startswith("_")]


def is_ours(item):
    return getattr(item, "__module__", "").startswith("ort_detops")


def members(cls):
    """The public methods, properties and fields that our own code gives a class."""
    bases = filter(is_ours, cls.__mro__)
    names = {name for base in bases for name in (*vars(base), *inspect.get_annotations(base))}
    return sorted(name for name in names if not name.startswith(("_", "model_")))


def parameters(item):
    """Each as "name" or "name=default", with "*" before those that are keyword-only."""
    if not (inspect.isfunction(item) or inspect.ismethod(item) or inspect.isclass(item)):
        return []
    try:
        signature = inspect.signature(item)
    except ValueError:  # A plain exception has none.
        return []
    listed = []
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in listed:
            listed.append("*")
        if parameter.default is parameter.empty:
            listed.append(str(parameter.replace(annotation=parameter.empty)))
        elif isinstance(parameter.default, int | float | str | tuple | None) and name != "version":
            listed.append(f"{name}={parameter.default!r}".replace(" ", ""))
        else:  # An object, or the version of a stored format, which rises.
            listed.append(f"{name}=...")
    return listed


def flags_by_command():
    commands = typer.main.get_command(app).commands
    return {
        name: [flag for each in command.params for flag in (*each.opts, *each.secondary_opts) if "-" in flag]
        for name, command in commands.items()
    }


def describe(modules):
    """A line for each command, with its flags, and for each public name, with its parameters."""
    for name, flags in flags_by_command().items():
        yield ["ort-detops", name, *flags]
    seen = set()
    for module in map(importlib.import_module, modules):
        for name in public_names(module):
            item, path = getattr(module, name), f"{module.__name__}:{name}"
            yield [path, *parameters(item)]
            if inspect.isclass(item) and item not in seen:
                seen.add(item)
                for member in members(item):
                    yield [f"{path}.{member}", *parameters(getattr(item, member, None))]


def look_up(path):
    """What a path names today. A field, which only instances have, gives None."""
    owner, _, member = path.rpartition(".")
    if ":" in owner and member in members(cls := pkgutil.resolve_name(owner)):
        return getattr(cls, member, None)
    return pkgutil.resolve_name(path)


def accepts_old_calls(old, new):
    """Whether every call that suited the parameters `old` means the same with `new`."""
    old_defaults, new_defaults = (dict(each.partition("=")[::2] for each in some) for some in (old, new))
    old_order, new_order = (" ".join(some).partition("*")[0].split() for some in (old_defaults, new_defaults))
    keeps_order = new_order[: len(old_order)] == old_order
    keeps_defaults = all(
        name in new_defaults and default in ("", new_defaults[name])
        for name, default in old_defaults.items()
        if name != "*"
    )
    added = [name for name in new_defaults if name not in old_defaults and not name.startswith("*")]
    return keeps_order and keeps_defaults and all(new_defaults[name] for name in added)


def breaks(lines):
    for path, *old in lines:
        if path == "ort-detops":
            command, *flags = old
            if lost := set(flags) - set(flags_by_command().get(command, ())):
                yield f"ort-detops {command} has lost {sorted(lost)}"
            continue
        try:
            new = parameters(look_up(path))
        except (ImportError, AttributeError):
            yield f"{path} is gone"
            continue
        if not accepts_old_calls(old, new):
            yield f"{path} took {old}, and now takes {new}"


def test_the_released_interface_is_still_there():
    assert list(breaks(map(str.split, RELEASED.read_text().splitlines()))) == []


def test_each_kind_of_break_is_noticed():
    old = ["a", "b=1", "*", "c=2"]
    assert accepts_old_calls(old, ["a=0", "b=1", "d=3", "*", "e=4", "c=2"])
    for new in ("b=1 a=0 * c=2", "a b=5 * c=2", "a b=1", "a * b=1 c=2", "a b=1 * c=2 d"):
        assert not accepts_old_calls(old, new.split()), new
    lost = [["ort_detops:Gone"], ["ort_detops:Graph.gone"], ["ort-detops", "run", "--gone"]]
    assert len(list(breaks(lost))) == len(lost)


if __name__ == "__main__":
    RELEASED.write_text("".join(" ".join(line) + "\n" for line in describe(PUBLIC_MODULES)))
