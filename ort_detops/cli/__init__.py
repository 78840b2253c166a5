"""The `ort-detops` command. Each subcommand imports its heavy modules when it runs, so `--help` is quick."""

from importlib import metadata
from typing import Annotated

import typer

from ort_detops.cli import bench, demo, describe, evaluate, export, inspect, optimize, run, terminal, verify
from ort_detops.errors import DetopsError
from ort_detops.stopping import stopping_on_signals

app = typer.Typer(
    help="Export PaddlePaddle detectors to ONNX, and run them on ONNX Runtime.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo.demo, export.export, run.run, inspect.inspect, verify.verify, optimize.optimize):
    app.command()(command)
app.command("eval")(evaluate.evaluate)
app.command()(bench.bench)
app.command()(describe.describe)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"ort-detops {metadata.version('ort-detops')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    with stopping_on_signals() as stop:
        try:
            app(arguments, prog_name="ort-detops")
        except BaseException as error:
            if stop.received:  # A library that is interrupted may raise anything.
                terminal.say(f"Stopped by {stop.received.name}", stderr=True)
                raise SystemExit(128 + stop.received) from None
            if isinstance(error, DetopsError | OSError):
                terminal.complain(error)
                raise SystemExit(1) from None
            raise
