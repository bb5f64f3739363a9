"""Independent pieces of work, on this machine's cores or on a Dask cluster."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TypeVar

import joblib
from rich.console import Console
from rich.markup import escape
from rich.progress import track

from stimuli_tools.common.errors import GazelabWarning, InputError, require
from stimuli_tools.common.extensions import Extensions, active_extensions
from stimuli_tools.common.process import announce_waits, collect_garbage_rarely

T = TypeVar("T")
R = TypeVar("R")

WORKER_WAIT_S = 120
"""On a batch system, workers start some time after their scheduler."""


@dataclass(frozen=True)
class Workers:
    """Where work runs. Each piece carries its own seed, so the choice never changes a result."""

    jobs: int = 1
    """Number of processes; -1 means one per core."""
    scheduler: str | None = None
    """Address of a Dask scheduler whose workers see the same files."""
    show_progress: bool = False
    show_warnings: bool = True
    """Whether other libraries' warnings show. gazelab's own always do."""
    preload: tuple[str, ...] = ()
    """Large modules that each process imports first, if they are installed. joblib would take a
    later import for a leak of memory, and start the process again."""

    def map(self, work: Callable[[T], R], pieces: Iterable[T], description: str) -> list[R]:
        """Return `work(piece)` for each piece, in order."""
        pieces, run = list(pieces), _work_on_dask if self.scheduler else _work_in
        work = work if self.show_warnings else partial(_without_library_warnings, work)
        with warnings.catch_warnings(), self._backend(len(pieces)):
            results = joblib.Parallel(return_as="generator")(
                # All workers wait for the same things, so the first piece speaks for them.
                joblib.delayed(run)(
                    active_extensions(), Path.cwd(), work, piece, self.show_progress and not number
                )
                for number, piece in enumerate(pieces)
            )
            # In a notebook without widgets, rich's own display would stay empty.
            console = Console(stderr=True, force_jupyter=False)
            quiet = not (self.show_progress and pieces)
            label = escape(description)
            bar = partial(track, console=console, disable=quiet, refresh_per_second=1)
            return list(bar(results, label, len(pieces)))

    @contextmanager
    def _backend(self, n_pieces: int) -> Iterator[None]:
        if self.scheduler is None:
            jobs = self.jobs if n_pieces > 1 else 1
            # joblib renews a worker whose memory has grown, which loses nothing.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs")
            start = {"initializer": _start_worker, "initargs": self.preload}
            with joblib.parallel_config("loky", n_jobs=jobs, inner_max_num_threads=1, **start):
                yield
            return
        require("distributed", "--scheduler")
        from distributed import Client

        try:
            client = Client(self.scheduler, timeout="10s")
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {self.scheduler}: {error}. "
                "Start one, or leave out --scheduler."
            ) from None
        with client:
            try:
                client.wait_for_workers(1, timeout=WORKER_WAIT_S)
            except TimeoutError:
                raise InputError(
                    f"The Dask scheduler at {self.scheduler} has no worker after {WORKER_WAIT_S} "
                    f"s. Start some with `dask worker {self.scheduler}`, or leave out --scheduler."
                ) from None
            with joblib.parallel_config("dask", n_jobs=-1):
                yield


def _start_worker(*modules: str) -> None:
    collect_garbage_rarely()
    for module in modules:
        with suppress(ImportError, OSError):  # The work that needs it says what is wrong.
            import_module(module)


def _without_library_warnings(work: Callable[[T], R], piece: T) -> R:
    with warnings.catch_warnings():
        warnings.resetwarnings()  # scikit-learn sets every filter anew for each tree of a forest.
        warnings.simplefilter("ignore")
        warnings.simplefilter("default", GazelabWarning)
        return work(piece)


def _work_in(
    extensions: Extensions, folder: Path, work: Callable[[T], R], piece: T, announces: bool
) -> R:
    """A worker may have started elsewhere, where relative paths mean other files.

    The extensions come first, because they run as they are unpacked.
    """
    os.chdir(folder)
    with announce_waits(announces):
        return work(piece)


def _work_on_dask(
    extensions: Extensions, folder: Path, work: Callable[[T], R], piece: T, announces: bool
) -> R:
    """Undo two things that change how sums round.

    Dask leaves arrays unaligned in its messages, and would spread scikit-learn's own loops.
    """
    with joblib.parallel_config("sequential", n_jobs=1):
        return _work_in(extensions, folder, *deepcopy((work, piece)), announces)
