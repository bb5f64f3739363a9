"""What commands say in the terminal. Users' text is printed as it is, never as markup."""

import os
import shlex
import subprocess
from pathlib import Path

from rich.console import Console

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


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
