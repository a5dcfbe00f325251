"""The command line. Commands only parse, call the Python API and print; each has a module."""

import io
import os
import signal
import sys
import warnings
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup, TyperOption

from gpurec import __version__, progress
from gpurec.cli import terminal
from gpurec.errors import GpurecError, GpurecWarning, cause

_PANELS = {
    "Recommend": ("demo", "fit", "recommend", "similar", "explain", "update"),
    "Measure": ("split", "evaluate", "compare", "tune", "adaboost_study", "submit", "verify"),
    "Files and machines": ("convert", "synth", "info", "doctor"),
}


class _Commands(TyperGroup):
    """Gives every option an environment variable, and every failure one line and an exit code."""

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        command = super().get_command(ctx, cmd_name)
        for parameter in command.params if command else ():
            if isinstance(parameter, TyperOption):
                name = parameter.opts[0].lstrip("-").upper().replace("-", "_")
                parameter.envvar, parameter.show_envvar = f"GPUREC_{name}", False
        return command

    def invoke(self, ctx: Any) -> Any:
        try:
            with warnings.catch_warnings(), progress.listening(terminal.Progress().task):
                warnings.simplefilter("default", GpurecWarning)
                warnings.showwarning = lambda message, *_: terminal.note(
                    f"warning: {message}", "yellow"
                )
                return super().invoke(ctx)
        except GpurecError as error:
            _fail(str(error), error.exit_code)
        except MemoryError as error:
            _fail(f"out of memory ({cause(error)}); a lower --memory takes smaller pieces", 1)
        except BrokenPipeError:
            raise
        except OSError as error:
            _fail(f"{error.filename or 'a file'}: {cause(error)}", 1)


def _fail(message: str, code: int) -> NoReturn:
    terminal.note(f"error: {message}", "red")
    raise typer.Exit(code)


def _show_version(asked: bool) -> None:
    if asked:
        terminal.line(f"gpurec {__version__}")
        raise typer.Exit


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    epilog="Any option can come from the environment: --device as GPUREC_DEVICE, and so on.",
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def _gpurec(
    _version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Recommend songs for playlists, 10,000 at a time, on a CPU or a GPU."""


for _panel, _names in _PANELS.items():
    for _name in _names:
        _command = getattr(import_module(f"gpurec.cli.{_name}"), _name)
        app.command(_name.replace("_", "-"), rich_help_panel=_panel)(_command)


def main() -> None:
    def stop(number: int, _frame: object) -> NoReturn:
        raise SystemExit(128 + number)  # unwinding removes drafts, which a plain kill would leave

    signal.signal(signal.SIGTERM, stop)
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a title's letters
        sys.stdout.reconfigure(errors="replace")
    # BLAS's idle threads spin, and gpurec brings threads of its own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    app(prog_name="gpurec")
