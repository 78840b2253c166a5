"""Drawing a program of a few steps, with Paddle's eager mode to tell what each step gives."""

from __future__ import annotations

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import paddle

from . import recipes, vocabulary  # noqa: F401 (fills RECIPES)
from .cases import Array, difference
from .drawing import RECIPES, Draw, Input, Tensor

_TRIES_PER_STEP = 30
_MAX_ELEMENTS = 20_000
_ROUNDING = 1e-6  # How far another implementation of a function may be off: a share of its result, or of 1.


@dataclass
class DrawnProgram:
    steps: list[str] = field(default_factory=list)  # Step N assigns to `rN`.
    inputs: dict[str, Input] = field(default_factory=dict)
    results: list[Array] | None = None  # Those of the last step, unless it has no eager form.

    @property
    def result_name(self) -> str:
        return f"r{len(self.steps) - 1}"

    @property
    def source(self) -> str:
        return "\n".join([*(each.describe(name) for name, each in self.inputs.items()), *self.steps])


def flat(items: Any) -> list[Any]:
    if isinstance(items, list | tuple):
        return [each for item in items for each in flat(item)]
    return [] if items is None else [items]


def draw_program(seed: str, names: Sequence[str]) -> DrawnProgram:
    """Half of the programs have one step. In the others, each step takes a result of the step before."""
    chooser, program = random.Random(seed), DrawnProgram()
    scope = _new_scope()
    previous: Tensor | None = None
    weights = [RECIPES[name].weight for name in names]
    first = chooser.choices(names, weights)[0]
    for index in range(chooser.choice([1, 1, 1, 2, 3, 4])):
        for attempt in range(_TRIES_PER_STEP):
            name = chooser.choices(names, weights)[0] if index or attempt > 10 else first
            d = Draw(f"{seed} {index} {attempt}", vocabulary.IS_PIR, previous, "abcd"[index])
            try:
                results = _add_step(program, name, d, scope)
            except Exception:  # Paddle refuses the draw, or it does not suit the step before.
                continue
            break
        else:
            break
        if results is None or not _can_continue(results[0]):
            break
        result = program.result_name
        previous = Tensor(f"{result}[0]" if isinstance(scope[result], list | tuple) else result, results[0])
    return program


def _new_scope() -> dict[str, Any]:
    return {name: getattr(vocabulary, name) for name in vocabulary.__all__}


def _add_step(program: DrawnProgram, name: str, d: Draw, scope: dict[str, Any]) -> list[Array] | None:
    *lines, expression = RECIPES[name].recipe(d).split("\n")
    if d.previous is not None:
        raise ValueError("the step does not use the one before it")
    result = f"r{len(program.steps)}"
    step = "\n".join([*lines, f"{result} = {expression}  # {name}"])
    used = {key: each for key, each in d.inputs.items() if re.search(rf"\b{key}\b", step)}
    results = None
    if not expression.startswith("op("):
        scope.update({key: paddle.to_tensor(each.array) for key, each in used.items()})
        exec(step, scope)
        results = [np.array(each) for each in flat(scope[result])]
        if not results or max(each.size for each in results) > _MAX_ELEMENTS:
            raise ValueError("the step has no result, or a large one")
        if program.steps and _magnifies_rounding([*program.steps, step], program.inputs | used, results):
            raise ValueError("the step's result depends on how the steps before it were rounded")
    program.steps.append(step)
    program.inputs |= used
    program.results = results
    return results


def _can_continue(result: Array) -> bool:
    """Whether another step may take this result.

    What an op does with NaN and infinities is drawn where it is defined, and not by accident.
    """
    if result.dtype == np.float16 and not Tensor("", result.astype(float) / 64).is_exact:
        return False  # ONNX Runtime keeps float32 between two ops, where Paddle rounds.
    return bool(np.isfinite(result).all() and (result.size == 0 or abs(result.astype(float)).max() < 1e6))


def _magnifies_rounding(steps: list[str], inputs: dict[str, Input], results: list[Array]) -> bool:
    """Whether the results change when those of earlier steps are off in their last bits, as after `floor`."""
    for sign in (1, -1, 0):
        scope = _new_scope() | {name: paddle.to_tensor(each.array) for name, each in inputs.items()}
        for index, step in enumerate(steps):
            exec(step, scope)
            if index < len(steps) - 1:
                scope[f"r{index}"] = _nudged(scope[f"r{index}"], sign)
        if difference([np.array(each) for each in flat(scope[f"r{len(steps) - 1}"])], results, slack=0.5):
            return True
    return False


def _nudged(result: Any, sign: int) -> Any:
    """Move each element a little, unless all are short binary fractions. Zeros take the sign.

    The sign 0 rounds to float32 instead, which can make a float64 equal to its neighbour.
    """
    if isinstance(result, list | tuple):
        return [_nudged(result[0], sign), *result[1:]]
    array = np.array(result)
    if array.dtype not in (np.float32, np.float64):
        return result
    if sign == 0:
        return paddle.to_tensor(array.astype(np.float32).astype(array.dtype))
    if not Tensor("", array).is_exact:
        errors = np.random.default_rng(0).choice([-sign, sign], array.shape) * _ROUNDING
        # A small element may be what is left of a sum of typical ones, with their rounding.
        array = array + errors * np.maximum(abs(array), max(float(np.median(abs(array))), 1))
    return paddle.to_tensor(np.where(array == 0, sign * 0.0, array).astype(np.array(result).dtype))
