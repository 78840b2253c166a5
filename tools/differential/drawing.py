"""What a recipe draws from: random choices, and tensors that it can name in Python source."""

from __future__ import annotations

import random
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np

from .cases import Array

_T = TypeVar("_T")

# A type that is listed more often is drawn more often.
FLOAT32 = ("float32",)
FLOATS = ("float32", "float32", "float32", "float32", "float64")
INTEGERS = ("int32", "int64")
NUMBERS = (*FLOATS, *INTEGERS, *INTEGERS)
ANY_TYPE = (*NUMBERS, *NUMBERS, "bool", "bool", "uint8", "int8", "int16", "float16")
ANY_RANK = (0, 1, 1, 2, 2, 2, 3, 3, 4, 4)
WITH_AXES = ANY_RANK[1:]


class NoFitError(Exception):
    """A recipe cannot use the result of the step before it."""


@dataclass(frozen=True)
class Tensor:
    """In an f-string, it is its name."""

    name: str
    array: Array

    def __repr__(self) -> str:
        return self.name

    @property
    def shape(self) -> list[int]:
        return list(self.array.shape)

    @property
    def rank(self) -> int:
        return self.array.ndim

    @property
    def dtype(self) -> str:
        return self.array.dtype.name

    @property
    def is_exact(self) -> bool:
        """Whether it holds only short binary fractions, which no implementation rounds differently."""
        return not (self.array.astype(float) * 4096 % 1).any()


@dataclass(frozen=True)
class Input:
    array: Array
    declared: list[int] | None  # -1 is a dynamic size. None makes it a constant of the graph.

    def describe(self, name: str) -> str:
        role = "constant" if self.declared is None else f"fed as {self.declared}"
        values = f" = {self.array.tolist()}" if self.array.size <= 8 else ""
        return f"# {name}: {self.array.dtype}{list(self.array.shape)}, {role}{values}"


class Draw:
    """The choices for one step of a program. Recipes call it `d`."""

    def __init__(self, seed: str, is_pir: bool, previous: Tensor | None, prefix: str) -> None:
        self._random = random.Random(seed)
        self.numpy = np.random.default_rng(self._random.getrandbits(64))
        self.is_pir = is_pir
        self.previous = previous  # Until the recipe takes it.
        self.inputs: dict[str, Input] = {}
        self._prefix = prefix

    # Plain values

    def pick(self, *options: _T) -> _T:
        return self._random.choice(options)

    def chance(self, probability: float = 0.5) -> bool:
        return self._random.random() < probability

    def between(self, low: int, high: int) -> int:
        """Both ends are included."""
        if low > high:
            raise NoFitError
        return self._random.randint(low, high)

    def several(self, count: int, low: int, high: int) -> list[int]:
        return [self.between(low, high) for _ in range(count)]

    def shuffled(self, items: Sequence[_T]) -> list[_T]:
        return self._random.sample(items, len(items))

    def real(self) -> float:
        return self.pick(0.0, 1.0, -1.0, 0.5, 2.0, 3.0, -2.5, 0.1, 1.7, 0.25)

    def axis(self, rank: int) -> int:
        return self.between(-max(rank, 1), max(rank, 1) - 1)

    def axes(self, rank: int) -> list[int]:
        """Different axes in any order, some counted from the end."""
        chosen = self.shuffled(range(rank))[: self.between(min(rank, 1), rank)]
        return [axis - rank if self.chance(0.3) else axis for axis in chosen]

    def shape(self, rank: int, *, empty: bool = False) -> list[int]:
        sizes = [self.pick(1, 1, 2, 2, 3, 3, 4, 5, 6, 7) for _ in range(rank)]
        if rank and empty and self.chance(0.08):
            sizes[self.pick(0, self.axis(rank))] = 0
        return sizes

    def broadcastable(self, shape: Sequence[int]) -> list[int]:
        """A shape that broadcasts to `shape`."""
        if self.chance(0.4):
            return list(shape)
        return [1 if self.chance(0.3) else size for size in shape[self.between(0, len(shape)) :]]

    # Tensors

    def values(self, shape: Sequence[int], dtype: str) -> Array:
        """Floats are multiples of 1/64, so that sums are exact and halves and ties occur."""
        if dtype == "bool":
            return np.asarray(self.numpy.random(shape) < self.pick(0.5, 0.5, 0.5, 0, 1, 0.1))
        if np.dtype(dtype).kind != "f":
            return np.asarray(self.numpy.integers(0 if dtype == "uint8" else -9, 10, shape), dtype)
        spread, steps = self.pick((1, 64), (1, 64), (1, 64), (2, 2), (12, 16))
        return np.asarray(np.round(self.numpy.normal(0, spread, shape) * steps) / steps, dtype)

    def given(self, array: Any, dtype: str | None = None, *, fixed: Container[int] = ()) -> Tensor:
        """A new input with these values. The axes in `fixed` are never declared as dynamic."""
        array, name = np.asarray(array, dtype), f"{self._prefix}{len(self.inputs)}"
        dynamic = self.pick(0.0, 0.4, 0.7, 1.0)
        declared = [
            -1 if axis not in fixed and self.chance(dynamic) else size
            for axis, size in enumerate(array.shape)
        ]
        self.inputs[name] = Input(array, None if array.size and self.chance(0.15) else declared)
        return Tensor(name, array)

    def tensor(self, shape: Sequence[int], dtype: str = "float32", *, fixed: Container[int] = ()) -> Tensor:
        return self.given(self.values(shape, dtype), fixed=fixed)

    def weight(self, shape: Sequence[int], dtype: str = "float32", *, positive: bool = False) -> Tensor:
        """Mostly a constant, as a layer's weights are."""
        array = np.asarray(np.round(self.numpy.normal(0, 1, shape) * 16) / 16, dtype)
        weight = self.given(abs(array) + 0.25 if positive else array, dtype, fixed=range(len(shape)))
        if self.chance(0.7):
            self.inputs[weight.name] = Input(weight.array, None)
        return weight

    def indices(self, shape: Sequence[int], size: int, *, negative: bool = False) -> Tensor:
        """Positions along an axis of this size."""
        if size == 0:
            raise NoFitError
        low = -size if negative and self.chance(0.3) else 0
        return self.given(self.numpy.integers(low, size, shape), self.pick(*INTEGERS))

    def operand(
        self, ranks: Sequence[int] = ANY_RANK, dtypes: Sequence[str] = FLOATS, *, empty: bool = True
    ) -> Tensor:
        """The main operand: the result of the step before if there is one, or else a new tensor."""
        return self._previous(ranks, dtypes, empty) or self.tensor(
            self.shape(self.pick(*ranks), empty=empty), self.pick(*dtypes)
        )

    def feature_map(self, axes: int = 2, dtypes: Sequence[str] = FLOATS, *, last: bool = False) -> Tensor:
        """A main operand with a batch, channels (`last` or first) and spatial axes."""
        if previous := self._previous([axes + 2], dtypes, False):
            return previous
        batch, channels = self.pick(1, 1, 2, 3), self.pick(1, 2, 3, 4, 4, 6, 8, 16)
        extent = self.several(axes, 1, 13 if axes < 3 else 6)
        shape = [batch, *extent, channels] if last else [batch, channels, *extent]
        return self.tensor(shape, self.pick(*dtypes), fixed=[axes + 1 if last else 1])

    def distinct(self, ranks: Sequence[int] = WITH_AXES, dtypes: Sequence[str] = NUMBERS) -> Tensor:
        """A main operand without ties or NaN, whose order Paddle leaves open."""
        if previous := self._previous(ranks, dtypes, True):
            if np.isnan(previous.array).any() or len(np.unique(previous.array)) < previous.array.size:
                raise NoFitError
            return previous
        shape = self.shape(self.pick(*ranks), empty=True)
        count = int(np.prod(shape))
        return self.given((self.numpy.permutation(count) - count // 2).reshape(shape), self.pick(*dtypes))

    def with_specials(self, x: Tensor) -> Tensor:
        """Now and then, put NaN, infinities and zeros into a new tensor."""
        if x.name in self.inputs and x.array.dtype.kind == "f" and self.chance(0.15):
            specials = self.numpy.choice([np.nan, np.inf, -np.inf, 0.0], x.shape)
            np.copyto(x.array, specials, where=self.numpy.random(x.shape) < 0.3)
        return x

    def _previous(self, ranks: Sequence[int], dtypes: Sequence[str], empty: bool) -> Tensor | None:
        x, self.previous = self.previous, None
        if x and (x.rank not in ranks or x.dtype not in dtypes or not (empty or x.array.size)):
            raise NoFitError
        return x

    # Arguments that Paddle takes as numbers or as tensors

    def number(self, value: float, dtype: str = "int32", *, shape: list[int] | None = None) -> Tensor | float:
        if self.chance(0.7):
            return value
        return self.given(np.full(self.pick([], [1]) if shape is None else shape, value), dtype, fixed=[0])

    def numbers(self, values: Sequence[int]) -> Tensor | list[Tensor | float]:
        """A plain list, a list with some tensors, or one tensor."""
        form = self.pick("plain", "plain", "plain", "mixed", "tensor")
        if form == "tensor" and values:
            return self.given(values, "int32", fixed=[0])
        return [self.number(value) if form == "mixed" else value for value in values]


Recipe: TypeAlias = Callable[[Draw], str]


@dataclass(frozen=True)
class Entry:
    recipe: Recipe
    weight: int


RECIPES: dict[str, Entry] = {}


def recipe(weight: int = 1) -> Callable[[Recipe], Recipe]:
    """Register a function that returns one step of a program, as Python source.

    A step is an expression, or lines that end in one. It may use `P` (paddle), `F` (paddle.nn.functional),
    `V` (paddle.vision.ops), `put` (item assignment) and `op` (an op of protobuf graphs, by its type).
    A larger attribute space gets a larger `weight`.
    """

    def register(function: Recipe) -> Recipe:
        if function.__name__ in RECIPES:
            raise TypeError(f"two recipes are called {function.__name__}")
        RECIPES[function.__name__] = Entry(function, weight)
        return function

    return register


def call(function: str, *arguments: object, **keywords: object) -> str:
    """The source of a call."""
    listed = [*map(repr, arguments), *(f"{name}={value!r}" for name, value in keywords.items())]
    return f"{function}({', '.join(listed)})"
