"""What commands say in the terminal. Users' text is printed as it is, never as markup."""

import io
import os
import shlex
import subprocess
import sys
from pathlib import Path

from rich.console import Console

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


def write_any_text() -> None:
    """Write UTF-8 from now on. Into a pipe, Windows would use a code page that has no ε."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A file name that is not valid text reaches us as surrogates, which UTF-8 refuses.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def warn(text: str) -> None:
    err.print(f"Warning: {text}", style="yellow")


def conclude(wrote: str, *next_command: str | Path) -> None:
    """End a command by saying what it wrote and, if given, the arguments to run next."""
    out.print(wrote, style="green")
    if next_command:
        out.print(f"Next: {command_line(*next_command)}")


def command_line(*arguments: str | Path) -> str:
    """A gazelab command, quoted so that it can be pasted into this system's shell."""
    words = ["gazelab", *map(str, arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def fail_with(problems: list[str]) -> None:
    """If part of the work failed, say which, and exit as for bad input."""
    for problem in problems:
        err.print(f"Error: {problem}", style="red")
    if problems:
        raise SystemExit(2)
