"""The ``gazelab`` command: its list of commands, and how errors reach the user."""

import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pkgutil import resolve_name

import typer

from stimuli_tools.common.errors import GazelabError, GazelabWarning
from stimuli_tools.common.extensions import Extensions, activate
from stimuli_tools.common.process import announce_waits, rare_garbage_collection
from study import registration
from study.cli.console import err, warn, write_any_text

COMMANDS = {
    "Set up": {name: f"setup:{name}" for name in ("init", "stimuli", "power", "preview", "check")},
    "Record": {name: f"recording:{name}" for name in ("run", "simulate", "status", "merge")},
    "Put right": {name: f"upkeep:{name}" for name in ("exclude", "note", "amend", "withdraw")},
    "Analyse": {
        "export": "data:export",
        "import": "import_:command",
        "view": "data:view",
        "analyze": "analyze:command",
    },
}
"""By panel: each command's module in this package, and its function or Typer of subcommands."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Run an eye-tracking study from start to finish.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for panel in COMMANDS | registration.COMMANDS:
        own = {name: f"study.cli.{place}" for name, place in COMMANDS.get(panel, {}).items()}
        for name, place in (own | registration.COMMANDS.get(panel, {})).items():
            command = resolve_name(place)
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, rich_help_panel=panel)
            else:
                app.command(name, rich_help_panel=panel)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input exits 2 with one message."""
    write_any_text()
    try:
        with (
            _exiting_when_terminated(),
            rare_garbage_collection(),
            announce_waits(),
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("default", GazelabWarning)
            once = cache(warn)
            warnings.showwarning = lambda message, *_, **__: once(str(message))
            build_app()(arguments, prog_name="gazelab")
    except GazelabError as error:
        hint = f" The option for that is --{error.option}." if error.option else ""
        err.print(f"Error: {error}{hint}", style="red")
        sys.exit(2)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        remedy = "Check the path, its permissions and the free space, and close the file elsewhere."
        err.print(f"Error: {place}{error.strerror or error}. {remedy}", style="red")
        sys.exit(2)
    except MemoryError:
        remedy = "Close other programs, give --jobs 1, or take a part of the data at a time."
        err.print(f"Error: the computer ran out of memory. {remedy}", style="red")
        sys.exit(2)
    finally:
        activate(Extensions())


@contextmanager
def _exiting_when_terminated() -> Iterator[None]:
    """Unwind on a polite kill as on Ctrl-C, so that no half-written draft stays behind."""
    numbers = [n for n in signal.Signals if n.name in ("SIGTERM", "SIGBREAK")]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    earlier = {n: signal.signal(n, lambda number, _: sys.exit(128 + number)) for n in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
