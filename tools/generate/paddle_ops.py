"""The page that lists the Paddle ops which can be exported."""

import sys
from collections import defaultdict

from ort_detops_exporters.registry import LOWERINGS

_INTRODUCTION = """\
# Supported Paddle ops

<!-- Generated from the lowerings by `python -m tools.generate`. -->

`ort-detops inspect PATH` checks a model against this list, attributes included. Paddle 3 writes its ops with
the prefix `pd_op.`, and with a trailing `_` when they work in place.

## Control flow

Branches and loops, which may nest.

- **Paddle 1.x and 2.x:** `conditional_block`, `conditional_block_infer`, `select_input`, `while`
- **Paddle 3:** `if`, `while`
"""


def page() -> str:
    groups: dict[str, list[str]] = defaultdict(list)
    for name, lowering in sorted(LOWERINGS.items()):
        groups[lowering.function.__module__].append(name)
    sections = [_INTRODUCTION]
    for module, names in sorted(groups.items()):
        title = module.rpartition(".")[2].replace("_", " ").capitalize().replace("Lod", "LoD")
        lines = [f"## {title}\n", f"{str(sys.modules[module].__doc__).splitlines()[0]}\n"]
        for release, is_pir in (("1.x and 2.x", False), ("3", True)):
            listed = [f"`{n.removeprefix('pd_op.')}`" for n in names if n.startswith("pd_op.") == is_pir]
            if listed:
                lines.append(f"- **Paddle {release}:** {', '.join(listed)}")
        sections.append("\n".join(lines) + "\n")
    return "\n".join(sections)
