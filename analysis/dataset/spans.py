"""Where the trials of a recording begin and end, by its messages."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import nan

from analysis.dataset.cuts import VARIABLE, Cut, Timeline, cut_recording
from analysis.dataset.schema import STIMULUS
from analysis.io.recording import Recording
from analysis.io.segments import Segment
from stimuli_tools.common import messages
from stimuli_tools.common.errors import InputError, Note, warn

_is_sync = re.compile(r"SYNCTIME(\s|$)").match
_is_phase = re.compile(rf"{messages.PHASE} (\S+)( measured)?").fullmatch
_is_calibration = re.compile(r"!CAL|VALIDATE\s").match
_VARIABLE = re.compile(f"^{VARIABLE}")
_variable_names = re.compile(r"(?:!V\s+)?TRIAL_VAR_LABELS\s+(.*)").match
_variable_values = re.compile(r"(?:!V\s+)?TRIAL_VAR_DATA\s+(.*)").match

BEFORE = "before"
"""The phase that precedes a start message of the user's."""
_SETTLING_MS = 500
"""Scripts wait about 100 ms after starting the tracker, and some send TRIALID only then."""


@dataclass(frozen=True)
class TrialSpan:
    """One trial on the tracker's clock. Every end is exclusive."""

    trial_id: str
    """The text after TRIALID, or else the trial's number in the file."""
    start_ms: float
    """Start of its recorded part."""
    end_ms: float
    phases: dict[str, tuple[float, float]]
    """Start and end of each phase. Of a phase that was shown twice, the last counts."""
    variables: dict[str, str]
    """Its TRIAL_VAR values, as text."""
    finished: bool
    """False if it lacks the closing message that the recording's trials should have."""
    segments: tuple[int, ...]
    """The segments that hold it."""
    messages: Sequence[tuple[float, str]] = ()
    """The time and text of what was logged for it."""
    measured: Collection[str] = (STIMULUS,)
    """The phases whose gaze counts for the trial's measures."""
    moving: Collection[str] = ()
    """The phases in which something moves or a video plays. Pursuit is looked for in them."""

    @property
    def onset_ms(self) -> float:
        """Start of the stimulus phase, or NaN if the trial never got that far."""
        return self.phases.get("stimulus", (nan, nan))[0]


def find_trials(
    recording: Recording,
    start_message: str | None = None,
    end_message: str | None = None,
    note: Note = warn,
) -> list[TrialSpan]:
    """Cut a recording into trials.

    A trial runs from TRIALID to TRIAL_RESULT or the next TRIALID. Without TRIALID messages, each
    segment is a trial. A trial during which nothing was recorded is left out.

    gazelab's own PHASE messages give the phases. Without them the whole trial is the stimulus
    phase, except that what comes before a SYNCTIME message is the fixation phase.

    Parameters
    ----------
    start_message, end_message
        How the messages begin that start and end the stimulus instead, in any letter case.
        Either can be given alone. What precedes the start is the phase `BEFORE`.
    """
    _check_clock(recording)
    timeline, segments = recording.timeline, _trial_segments(recording)
    encoded = recording.is_gazelab
    phased = encoded or any(text == f"{messages.PHASE} {STIMULUS}" for _, text in timeline)
    names = next((m[1].split() for _, text in timeline if (m := _variable_names(text))), [])
    spans, unrecorded = [], []
    for cut in cut_recording(recording, segments, start_message, end_message, note):
        held_by = _segments_of(cut, segments)
        if not held_by:
            unrecorded += [cut.trial_id] if cut.finished else []
            continue
        start_ms = max(cut.start_ms, held_by[0].start_ms)
        end_ms = min(cut.end_ms, held_by[-1].end_ms)
        lines = timeline[cut.lines.start : cut.lines.stop]
        if start_message:
            first_ms = min(start_ms, max(cut.earliest_ms, held_by[0].start_ms))
            phases, start_ms = with_lead(first_ms, start_ms, end_ms), first_ms
        else:
            phases = (_logged_phases if phased else _synced_phases)(lines, start_ms, end_ms)
        texts = [*cut.shared_variables, *(text for _, text in lines)]
        variables = _variables(texts, names, encoded)
        numbers = tuple(segment.number for segment in held_by)
        own = cut.logged or cut.lines
        logged = [line for line in timeline[own.start : own.stop] if not _is_calibration(line[1])]
        span = TrialSpan(cut.trial_id, start_ms, end_ms, phases, variables, cut.finished, numbers)
        spans.append(replace(span, messages=logged, measured=_measured_phases(lines)))
    if unrecorded:
        note(
            f"{recording.name}: nothing was recorded during {len(unrecorded)} of its trials (the "
            f"first is '{unrecorded[0]}'), so they are left out."
        )
    if len(spans) == 1 and not start_message:
        _note_uncut(recording.name, spans[0], note)
    return spans


def with_lead(first_ms: float, onset_ms: float, end_ms: float) -> dict[str, tuple[float, float]]:
    """The phases of a trial that was recorded from `first_ms` on."""
    before = {BEFORE: (first_ms, onset_ms)} if first_ms < onset_ms else {}
    return before | {"stimulus": (onset_ms, end_ms)}


def _variables(texts: list[str], names: list[str], encoded: bool) -> dict[str, str]:
    """Older scripts give the `names` once, and each trial's values in one message."""
    rows = [match[1].split() for text in texts if (match := _variable_values(text))]
    listed = dict(zip(names, rows[-1], strict=True)) if rows and len(rows[-1]) == len(names) else {}
    texts = [_VARIABLE.sub(f"{messages.TRIAL_VARIABLE} ", text) for text in texts]
    return listed | messages.read_trial_variables(texts, encoded=encoded)


def _note_uncut(source: str, only: TrialSpan, note: Note) -> None:
    """A recording that was never stopped is one trial, which keeps each variable's last value."""
    settings = {_VARIABLE.sub("", text) for _, text in only.messages if _VARIABLE.match(text)}
    for name, count in Counter(text.split()[0] for text in settings).most_common(1):
        if count > 1:
            note(
                f"{source} is one trial, in which '{name}' takes {count} values, and the last was "
                "kept. If it holds several trials, name their first message with --start-message."
            )


def _check_clock(recording: Recording) -> None:
    for earlier, later in pairwise(recording.segments):
        if later.start_ms < earlier.start_ms:
            raise InputError(
                f"{recording.name}: the clock jumps back at segment {later.number}, so trials "
                "cannot be told apart. If several recordings were joined, give them one by one."
            )


def _trial_segments(recording: Recording) -> list[Segment]:
    """Leave out validations, whose message comes just before or just after their start."""
    middles_ms = [(segment.start_ms + segment.end_ms) / 2 for segment in recording.segments]
    marks = [t for t, text in recording.timeline if text.startswith(messages.VALIDATION_START)]
    validations = {bisect_left(middles_ms, time_ms) for time_ms in marks}
    return [s for index, s in enumerate(recording.segments) if index not in validations]


def _segments_of(cut: Cut, segments: list[Segment]) -> list[Segment]:
    first = bisect_right(segments, cut.start_ms, key=lambda segment: segment.end_ms)
    stop = bisect_left(segments, cut.end_ms, key=lambda segment: segment.start_ms)
    held_by = segments[first:stop] if cut.end_ms > cut.start_ms else []
    # A message just inside a neighbour's segment does not make that segment part of this trial.
    if len(held_by) > 1 and _is_mostly_outside(held_by[-1], cut):
        held_by.pop()
    if len(held_by) > 1 and held_by[0].end_ms - cut.start_ms <= held_by[0].interval_ms:
        held_by.pop(0)
    return held_by


def _is_mostly_outside(segment: Segment, cut: Cut) -> bool:
    inside_ms, outside_ms = cut.end_ms - segment.start_ms, segment.end_ms - cut.end_ms
    return inside_ms < min(outside_ms, _SETTLING_MS)


def _logged_phases(
    lines: Timeline, start_ms: float, end_ms: float
) -> dict[str, tuple[float, float]]:
    edges = [(time_ms, text) for time_ms, text in lines if _is_phase(text)]
    phases = {}
    for (from_ms, text), (until_ms, _) in pairwise([*edges, (end_ms, "")]):
        if text != messages.PHASE_END and from_ms < end_ms:
            from_ms, name = max(from_ms, start_ms), messages.decode(text.split()[1])
            phases[name] = (from_ms, max(from_ms, min(until_ms, end_ms)))
    return phases


def _measured_phases(lines: Timeline) -> tuple[str, ...]:
    matches = (_is_phase(text) for _, text in lines)
    return (STIMULUS, *(messages.decode(match[1]) for match in matches if match and match[2]))


def _synced_phases(
    lines: Timeline, start_ms: float, end_ms: float
) -> dict[str, tuple[float, float]]:
    """SYNCTIME is SR Research's convention for the moment at which the stimulus appears."""
    for time_ms, text in lines:
        if _is_sync(text) and start_ms < time_ms < end_ms:
            return {"fixation": (start_ms, time_ms), "stimulus": (time_ms, end_ms)}
    return {"stimulus": (start_ms, end_ms)}
