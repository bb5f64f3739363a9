"""The locks that keep commands on one study apart. Each dies with its process."""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from filelock import Timeout

from stimuli_tools.common.errors import InputError
from study.folder import Study

_GLANCE_S = 0.5
"""How long to wait for a lock, which `is_running` may have taken for a moment."""


def holding(study: Study, participant: str) -> AbstractContextManager[None]:
    """Keep every other command off this participant."""
    return _alone(study, _name(participant), f"is working on '{participant}'")


def holding_data(study: Study) -> AbstractContextManager[None]:
    """Keep exports, withdrawals and merges apart. Sessions may run meanwhile."""
    return _alone(study, "data", f"is exporting, withdrawing or merging in {study.root}")


def is_running(study: Study, participant: str) -> bool:
    """Whether a command, here or in another process, is `holding` the participant."""
    if not (study.locks / f"{_name(participant)}.lock").exists():
        return False
    try:
        with study.lock(_name(participant)).acquire(timeout=0):
            return False
    except OSError as error:  # Nothing runs in a study that cannot be written.
        return isinstance(error, Timeout)


@contextmanager
def _alone(study: Study, name: str, doing: str) -> Iterator[None]:
    try:
        lock = study.lock(name).acquire(timeout=_GLANCE_S)
    except Timeout:
        raise InputError(f"Another gazelab command {doing}. Wait for it, or stop it.") from None
    with lock:
        yield


def _name(participant: str) -> str:
    return hashlib.sha256(participant.casefold().encode()).hexdigest()[:16]
