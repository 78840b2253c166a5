"""Prints messages and tables. Labels and file names are never read as markup or terminal codes."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text


def console(*, stderr: bool = False) -> Console:
    screen = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not screen.is_terminal:  # Keep each row on one line, for grep.
        screen.width = 10_000
    return screen


def plain(text: object, style: str = "") -> Text:
    """The text with escapes for control characters, and for those that the terminal can't encode."""
    shown = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(text))
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return Text(shown.encode(encoding, "backslashreplace").decode(encoding), style)


def say(message: object, *, stderr: bool = False) -> None:
    console(stderr=stderr).print(plain(message), soft_wrap=True)


def note(message: object) -> None:
    console(stderr=True).print(Text("note:", "bold yellow"), plain(message), soft_wrap=True)


def complain(error: object, screen: Console | None = None) -> None:
    (screen or console(stderr=True)).print(Text("error:", "bold red"), plain(error), soft_wrap=True)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, numbers: int = 0) -> None:
    """Print a table, with its last `numbers` columns set to the right."""
    words = len(headings) - numbers
    table = Table(
        *(Column(heading, overflow="fold") for heading in headings[:words]),
        *(Column(heading, justify="right", no_wrap=True) for heading in headings[words:]),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for row in rows:
        table.add_row(*map(plain, row))
    console().print(table)


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Callable[[], None]]:
    """Show a progress bar if there is a terminal, and yield the function that moves it on by one."""
    from rich.progress import MofNCompleteColumn, Progress

    screen = console(stderr=True)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=screen,
        transient=True,
        disable=not screen.is_terminal,
        redirect_stdout=sys.stdout.isatty(),  # Above the bar, unless it goes to a file.
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda: bar.advance(task)


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
