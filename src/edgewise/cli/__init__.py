"""The command. Each subcommand imports its work when it runs, so that --help needs no torch."""

import logging
import signal
import sys
import warnings

import typer

from edgewise import __version__
from edgewise.cli.bench import bench
from edgewise.cli.demo import demo
from edgewise.cli.evaluate import evaluate
from edgewise.cli.explain import explain
from edgewise.cli.options import is_first_process
from edgewise.cli.pretrain import pretrain
from edgewise.cli.report import report
from edgewise.cli.run import run
from edgewise.core.errors import EdgewiseError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (demo, run, explain, pretrain, evaluate, report, bench):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context, version: bool = typer.Option(False, "--version", help="Show the version.")
) -> None:
    """Find which edges a trained graph neural network relies on, and see the evidence."""
    if version or context.invoked_subcommand is None:
        typer.echo(f"edgewise {__version__}" if version else context.get_help())
        raise typer.Exit


def main() -> None:
    log = logging.getLogger("edgewise")
    log.handlers = [logging.StreamHandler(sys.stderr)]
    log.setLevel(logging.INFO if is_first_process() else logging.ERROR)
    warnings.showwarning = lambda message, *_, **__: log.warning(f"Warning: {message}")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # unwinds, so scratch files are removed
    try:
        app(prog_name="edgewise")
    except (EdgewiseError, OSError) as error:
        log.error(f"Error: {error}")
        sys.exit(2)
