"""The messages that sessions write into a recording and that analysis reads back.

The tracker takes ASCII lines of under 120 characters, and treats a leading integer as a delay.
Users' text is therefore percent-encoded, and a long value goes on in further messages.
"""

import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

MAX_CHARS = 119
PHASES = ("fixation", "cue", "stimulus", "rating")

SIGNATURE = "GAZELAB 1"
"""Marks a recording whose texts are percent-encoded; the number is the vocabulary's version."""
SIMULATED = "GAZELAB SIMULATED"
"""Marks a recording that holds no real gaze."""
TRIAL_START = "TRIALID"
TRIAL_END = "TRIAL_RESULT"
TRIAL_ABORTED = f"{TRIAL_END} -1"
"""Ends a trial that was paused or broke off. A finished one has the result 0."""
TRIAL_VARIABLE = "!V TRIAL_VAR"
CONTINUATION = "GAZELAB_MORE"
"""Carries the next piece of the previous trial variable."""
PHASE = "PHASE"
"""Followed by a name from `PHASES`. A phase lasts until the next one, or until `PHASE_END`."""
PHASE_END = "PHASE end"
VALIDATION_START = "GAZELAB_VALIDATION"
"""Starts a recording segment that holds a validation and belongs to no trial."""


def encode(text: str) -> str:
    """Turn any text into one ASCII word that no tracker command can mistake for syntax."""
    return quote(text, safe="/:+,()@")


def decode(word: str) -> str:
    """Undo `encode`."""
    return unquote(word)


def trial_start(task: str, trial: int, showing: int) -> str:
    """`showing` counts how often the trial was begun, which tells a repeat from the original."""
    return f"{TRIAL_START} {trial_id(task, trial, showing)}"


def trial_id(task: str, trial: int, showing: int) -> str:
    return f"{encode(task)}-{trial}-{showing}"


def trial_variable(name: str, value: object) -> list[str]:
    """Return the messages that carry one variable; Data Viewer writes a missing one as a dot."""
    head = f"{TRIAL_VARIABLE} {encode(name)} "
    word = "." if value is None or value == "" else encode(str(value))
    room = MAX_CHARS - max(len(head), len(CONTINUATION) + 1)
    first, *rest = re.findall(f".{{1,{room}}}", word)
    return [head + first, *(f"{CONTINUATION} {piece}" for piece in rest)]


def read_trial_variables(texts: Iterable[str], *, encoded: bool) -> dict[str, str]:
    """Collect one trial's variables from its messages.

    `encoded` says whether the recording has the `SIGNATURE`; other software's text is left alone.
    """
    variables: dict[str, str] = {}
    name = None
    for text in texts:
        if match := re.match(r"!V\s+TRIAL_VAR\s+(\S+)\s*(.*)", text, re.DOTALL):
            name = match[1]
            variables[name] = match[2].strip()
        elif name is not None and text.startswith(f"{CONTINUATION} "):
            variables[name] += text.removeprefix(CONTINUATION).strip()
    return {decode(k): decode(v) for k, v in variables.items()} if encoded else variables
