"""Where the trials of a recording begin and end, by its messages."""

import re
import warnings
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import pairwise
from math import inf, nan
from typing import NamedTuple

from analysis.io.recording import Recording, split_lateness
from analysis.io.segments import Segment
from stimuli_tools.common import messages
from stimuli_tools.common.errors import GazelabWarning, InputError

_is_trial_start = re.compile(rf"{messages.TRIAL_START}(?![A-Za-z])").match
_is_trial_end = re.compile(rf"{messages.TRIAL_END}\b").match
_is_sync = re.compile(r"SYNCTIME(\s|$)").match
_is_variable = re.compile(r"!V\s+TRIAL_VAR\s").match
_PHASE_OF_TEXT = {f"{messages.PHASE} {name}": name for name in messages.PHASES}

_SETTLING_MS = 500
"""Scripts wait about 100 ms after starting the tracker, and some send TRIALID only then."""

Matcher = Callable[[str], object]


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

    @property
    def onset_ms(self) -> float:
        """Start of the stimulus phase, or NaN if the trial never got that far."""
        return self.phases.get("stimulus", (nan, nan))[0]


class _Cut(NamedTuple):
    """A trial before it is fitted to the segments. `lines` are its messages in the timeline."""

    trial_id: str
    start_ms: float
    end_ms: float
    lines: range
    finished: bool


def find_trials(
    recording: Recording, start_message: str | None = None, end_message: str | None = None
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
        Either can be given alone.
    """
    _check_clock(recording)
    timeline, segments = recording.timeline, _trial_segments(recording)
    cuts = _cut_at_trial_ids(recording) or _cut_at_segments(timeline, segments)
    own_end = _matcher(recording, end_message) if end_message else None
    if start_message:
        cuts = _cut_at_own_start(timeline, _matcher(recording, start_message), cuts)
    if own_end:
        cuts = [_stop_at(own_end, cut, timeline) for cut in cuts]
    encoded = recording.is_gazelab
    phased = encoded or any(_PHASE_OF_TEXT.get(text) == "stimulus" for _, text in timeline)
    spans, unrecorded = [], []
    for cut in cuts:
        if not (held_by := _segments_of(cut, segments)):
            unrecorded += [cut.trial_id] if cut.finished else []
            continue
        start_ms = max(cut.start_ms, held_by[0].start_ms)
        end_ms = min(cut.end_ms, held_by[-1].end_ms)
        lines = timeline[cut.lines.start : cut.lines.stop]
        if start_message:
            phases = {"stimulus": (start_ms, end_ms)}
        else:
            phases = (_logged_phases if phased else _synced_phases)(lines, start_ms, end_ms)
        variables = messages.read_trial_variables((text for _, text in lines), encoded=encoded)
        numbers = tuple(segment.number for segment in held_by)
        spans.append(
            TrialSpan(cut.trial_id, start_ms, end_ms, phases, variables, cut.finished, numbers)
        )
    if unrecorded:
        warnings.warn(
            f"{recording.name}: nothing was recorded during {len(unrecorded)} of its trials (the "
            f"first is '{unrecorded[0]}'), so they are left out.",
            GazelabWarning,
            stacklevel=2,
        )
    return spans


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


def _cut_at_trial_ids(recording: Recording) -> list[_Cut]:
    timeline = recording.timeline
    starts = [line for line, (_, text) in enumerate(timeline) if _is_trial_start(text)]
    closes = recording.is_gazelab or any(_is_trial_end(text) for _, text in timeline)
    cuts = []
    for number, (line, stop) in enumerate(pairwise([*starts, len(timeline)]), start=1):
        start_ms, text = timeline[line]
        trial_id = text.removeprefix(messages.TRIAL_START).strip() or str(number)
        next_ms = timeline[stop][0] if stop < len(timeline) else inf
        cut = _Cut(trial_id, start_ms, next_ms, range(line, stop), True)
        cut = _stop_at(_is_trial_end, cut, timeline) if closes else cut
        cuts.append(cut)
    return cuts


def _cut_at_segments(timeline: list[tuple[float, str]], segments: list[Segment]) -> list[_Cut]:
    """Messages between two segments go to the earlier, unless variables lead their segments."""
    if not segments:
        return []
    times_ms = [time_ms for time_ms, _ in timeline]
    variables_ms = [time_ms for time_ms, text in timeline if _is_variable(text)]
    leading = variables_ms and variables_ms[0] < segments[0].start_ms
    if leading and variables_ms[-1] < segments[-1].end_ms:
        edges = [bisect_left(times_ms, segment.end_ms) for segment in segments[:-1]]
    else:
        edges = [bisect_left(times_ms, segment.start_ms) for segment in segments[1:]]
    lines = [range(*pair) for pair in pairwise([0, *edges, len(timeline)])]
    return [
        _Cut(str(index + 1), segment.start_ms, segment.end_ms, lines[index], True)
        for index, segment in enumerate(segments)
    ]


def _cut_at_own_start(
    timeline: list[tuple[float, str]], is_start: Matcher, usual: list[_Cut]
) -> list[_Cut]:
    """Cut within the usual trials, whose ID and variables an only start message inherits."""
    starts = [line for line, (_, text) in enumerate(timeline) if is_start(text)]
    first_lines = [cut.lines.start for cut in usual]
    owners = [bisect_right(first_lines, line) - 1 for line in starts]
    n_starts = Counter(owners)
    cuts = []
    for index, (line, stop) in enumerate(pairwise([*starts, len(timeline)])):
        start_ms = timeline[line][0]
        next_ms = timeline[stop][0] if stop < len(timeline) else inf
        cut = _Cut(str(index + 1), start_ms, next_ms, range(line, stop), True)
        if owners[index] >= 0 and start_ms < (owner := usual[owners[index]]).end_ms:
            if n_starts[owners[index]] == 1:
                cut = owner._replace(start_ms=start_ms)
            else:
                lines = range(line, min(stop, owner.lines.stop))
                cut = cut._replace(end_ms=min(next_ms, owner.end_ms), lines=lines)
        cuts.append(cut)
    return cuts


def _stop_at(is_end: Matcher, cut: _Cut, timeline: list[tuple[float, str]]) -> _Cut:
    for time_ms, text in timeline[cut.lines.start : cut.lines.stop]:
        if time_ms > cut.start_ms and is_end(text):
            return cut._replace(end_ms=min(time_ms, cut.end_ms), finished=True)
    return cut._replace(finished=False)


def _matcher(recording: Recording, typed: str) -> Matcher:
    """Match messages that begin with these whole words or, if there are none, with this text."""
    texts = {text for _, text in recording.timeline}
    beginning = r"\s+".join(map(re.escape, split_lateness(typed.strip())[1].split()))
    for pattern in (beginning + r"(\s|$)", beginning):
        matches = re.compile(pattern, re.IGNORECASE).match
        if any(map(matches, texts)):
            return matches
    words = {" ".join(text.split()[: len(typed.split())]) for text in texts}
    similar = ", ".join(f"'{word}'" for word in get_close_matches(typed, sorted(words), 3, 0.4))
    raise InputError(
        f"{recording.name}: no message begins with '{typed}'. "
        + (f"The nearest are {similar}." if similar else "Look at its MSG lines.")
    )


def _segments_of(cut: _Cut, segments: list[Segment]) -> list[Segment]:
    first = bisect_right(segments, cut.start_ms, key=lambda segment: segment.end_ms)
    stop = bisect_left(segments, cut.end_ms, key=lambda segment: segment.start_ms)
    held_by = segments[first:stop] if cut.end_ms > cut.start_ms else []
    # A message just inside a neighbour's segment does not make that segment part of this trial.
    if len(held_by) > 1 and _is_mostly_outside(held_by[-1], cut):
        held_by.pop()
    if len(held_by) > 1 and held_by[0].end_ms - cut.start_ms <= held_by[0].interval_ms:
        held_by.pop(0)
    return held_by


def _is_mostly_outside(segment: Segment, cut: _Cut) -> bool:
    inside_ms, outside_ms = cut.end_ms - segment.start_ms, segment.end_ms - cut.end_ms
    return inside_ms < min(outside_ms, _SETTLING_MS)


def _logged_phases(
    lines: list[tuple[float, str]], start_ms: float, end_ms: float
) -> dict[str, tuple[float, float]]:
    edges = [(t, text) for t, text in lines if text in _PHASE_OF_TEXT or text == messages.PHASE_END]
    phases = {}
    for (from_ms, text), (until_ms, _) in pairwise([*edges, (end_ms, "")]):
        if text in _PHASE_OF_TEXT and from_ms < end_ms:
            from_ms = max(from_ms, start_ms)
            phases[_PHASE_OF_TEXT[text]] = (from_ms, max(from_ms, min(until_ms, end_ms)))
    return phases


def _synced_phases(
    lines: list[tuple[float, str]], start_ms: float, end_ms: float
) -> dict[str, tuple[float, float]]:
    """SYNCTIME is SR Research's convention for the moment at which the stimulus appears."""
    for time_ms, text in lines:
        if _is_sync(text) and start_ms < time_ms < end_ms:
            return {"fixation": (start_ms, time_ms), "stimulus": (time_ms, end_ms)}
    return {"stimulus": (start_ms, end_ms)}
