"""The ways to cut a recording: at TRIALID, at its segments, or at the user's own messages."""

import fnmatch
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import pairwise
from math import inf
from typing import NamedTuple

from analysis.io.recording import Recording, split_lateness
from analysis.io.segments import Segment
from stimuli_tools.common import messages
from stimuli_tools.common.errors import InputError, Note, some

Timeline = list[tuple[float, str]]
Matcher = Callable[[str], object]

VARIABLE = r"(?:(?:!V\s+)?TRIAL_VAR|(?i:var))\s+"
"""How Data Viewer's and OpenSesame's messages with a trial's variable begin."""
_is_trial_start = re.compile(rf"{messages.TRIAL_START}(?![A-Za-z_])").match
_is_trial_end = re.compile(rf"{messages.TRIAL_END}\b").match
_is_aborted = re.compile(rf"{messages.TRIAL_END}\s+-").match
_is_variable = re.compile(VARIABLE + r"(\S+)").match
_is_drift_check = re.compile(r"DRIFTCORRECT|drift[ _]?(check|correct)", re.IGNORECASE).match
_LEAD_MS = 100
"""Scripts send what belongs to a stimulus up to this long before its start message."""


class Cut(NamedTuple):
    """A trial before it is fitted to the segments."""

    trial_id: str
    start_ms: float
    end_ms: float
    lines: range
    """Its messages in the timeline."""
    finished: bool = True
    has_id: bool = False
    """Whether it begins at a TRIALID message."""
    shared_variables: Sequence[str] = ()
    """Variable messages that hold for it and for the others within one TRIALID."""
    earliest_ms: float = inf
    """From when on the time before a start message of the user's belongs to it."""
    logged: range | None = None
    """The messages of its time, where its variables are among other `lines`."""


def cut_recording(
    recording: Recording,
    segments: list[Segment],
    start_message: str | None,
    end_message: str | None,
    note: Note,
) -> list[Cut]:
    timeline = recording.timeline
    cuts = _without_false_starts(recording, _cut_at_trial_ids(recording), note)
    cuts = cuts or _cut_at_segments(timeline, segments)
    texts = {text for _, text in timeline}
    is_end = matcher(recording.name, texts, end_message) if end_message else None
    if start_message:
        is_start = matcher(recording.name, texts, start_message)
        return _cut_at_own_start(timeline, is_start, is_end, cuts)
    return [_stop_at(is_end, cut, timeline) for cut in cuts] if is_end else cuts


def _cut_at_trial_ids(recording: Recording) -> list[Cut]:
    timeline = recording.timeline
    starts = [line for line, (_, text) in enumerate(timeline) if _is_trial_start(text)]
    closes = recording.is_gazelab or any(_is_trial_end(text) for _, text in timeline)
    cuts = []
    for number, (line, stop) in enumerate(pairwise([*starts, len(timeline)]), start=1):
        start_ms, text = timeline[line]
        trial_id = text.removeprefix(messages.TRIAL_START).strip() or str(number)
        cut = Cut(trial_id, start_ms, _time_of(stop, timeline), range(line, stop), has_id=True)
        cut = _stop_at(_is_trial_end, cut, timeline) if closes else cut
        if recording.is_gazelab and any(_is_aborted(text) for _, text in timeline[line:stop]):
            cut = cut._replace(finished=False)
        cuts.append(cut)
    return cuts


def _without_false_starts(recording: Recording, cuts: list[Cut], note: Note) -> list[Cut]:
    """Some scripts send a trial's TRIALID for its drift check too, or for an abandoned try."""

    def texts(cut: Cut) -> list[str]:
        return [text for _, text in recording.timeline[cut.lines.start : cut.lines.stop]]

    def is_false(cut: Cut, following: Cut) -> bool:
        if cut.trial_id != following.trial_id:
            return False
        checks = [any(map(_is_drift_check, texts(each))) for each in (cut, following)]
        has_variables = [any(map(_is_variable, texts(each))) for each in (cut, following)]
        return (
            (following.finished and not cut.finished)
            or checks == [True, False]
            or has_variables == [False, True]
        )

    kept: list[Cut] = []
    dropped = []
    for cut in reversed(cuts):
        if kept and not recording.is_gazelab and is_false(cut, kept[-1]):
            earlier = [*filter(_is_variable, texts(cut)), *kept[-1].shared_variables]
            kept[-1] = kept[-1]._replace(shared_variables=earlier)
            dropped.append(cut.trial_id)
        else:
            kept.append(cut)
    if dropped:
        note(
            f"{recording.name}: TRIALID {some(dropped[::-1])} stands again after a drift check or "
            "an unfinished try. Each trial counts from its last TRIALID."
        )
    return kept[::-1]


def _cut_at_segments(timeline: Timeline, segments: list[Segment]) -> list[Cut]:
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
        Cut(str(index + 1), segment.start_ms, segment.end_ms, lines[index])
        for index, segment in enumerate(segments)
    ]


def _cut_at_own_start(
    timeline: Timeline, is_start: Matcher, is_end: Matcher | None, usual: list[Cut]
) -> list[Cut]:
    """Cut at each start message. The usual trial in which it falls lends its end and variables."""
    starts = [line for line, (_, text) in enumerate(timeline) if is_start(text)]
    groups: dict[int, list[Cut]] = defaultdict(list)
    for number, (line, stop) in enumerate(pairwise([*starts, len(timeline)]), start=1):
        cut = Cut(str(number), timeline[line][0], _time_of(stop, timeline), range(line, stop))
        index = bisect_right(usual, cut.start_ms, key=lambda other: other.end_ms)
        inside = index < len(usual) and (
            usual[index].start_ms <= cut.start_ms or not usual[index].has_id
        )
        cut = _stop_at(is_end, cut, timeline) if is_end else cut
        if inside and not (is_end and cut.finished):
            finished = cut.finished and usual[index].finished
            cut = cut._replace(end_ms=min(cut.end_ms, usual[index].end_ms), finished=finished)
        groups[index if inside else -1].append(cut)
    cuts = [cut._replace(earliest_ms=-inf) for cut in groups.pop(-1, [])]
    for index, parts in groups.items():
        parts = [part._replace(earliest_ms=usual[index].start_ms) for part in parts]
        cuts += _divide_messages(usual[index], parts, timeline)
    cuts.sort(key=lambda cut: cut.start_ms)
    ends_ms = [-inf, *(cut.end_ms for cut in cuts)]
    return [
        cut._replace(earliest_ms=max(cut.earliest_ms, end_ms))
        for cut, end_ms in zip(cuts, ends_ms, strict=False)
    ]


def _divide_messages(whole: Cut, parts: list[Cut], timeline: Timeline) -> list[Cut]:
    """Give the messages of a usual trial to the trials that the user's messages cut out of it."""
    if len(parts) == 1:
        trial_id = whole.trial_id if whole.has_id else parts[0].trial_id
        shared = whole.shared_variables
        return [parts[0]._replace(trial_id=trial_id, lines=whole.lines, shared_variables=shared)]
    variables = {
        line: match[1] for line in whole.lines if (match := _is_variable(timeline[line][1]))
    }
    starts = [part.lines.start for part in parts]
    leading = variables and min(variables) < starts[0] and max(variables) < starts[-1]
    edges = [whole.lines.start, *(starts[:-1] if leading else starts[1:]), whole.lines.stop]
    times_set = Counter(variables.values())
    once = [timeline[line][1] for line, name in variables.items() if times_set[name] == 1]
    between = [
        bisect_left(
            timeline,
            min((earlier.end_ms + later.start_ms) / 2, later.start_ms - _LEAD_MS),
            earlier.lines.start + 1,
            later.lines.start,
            key=lambda message: message[0],
        )
        for earlier, later in pairwise(parts)
    ]
    logged = pairwise([whole.lines.start, *between, whole.lines.stop])
    shared = [*whole.shared_variables, *once] if whole.has_id else ()
    return [
        part._replace(lines=range(*lines), shared_variables=shared, logged=range(*own))
        for part, lines, own in zip(parts, pairwise(edges), logged, strict=True)
    ]


def _time_of(line: int, timeline: Timeline) -> float:
    return timeline[line][0] if line < len(timeline) else inf


def _stop_at(is_end: Matcher, cut: Cut, timeline: Timeline) -> Cut:
    for time_ms, text in timeline[cut.lines.start : cut.lines.stop]:
        if time_ms > cut.start_ms and is_end(text):
            return cut._replace(end_ms=min(time_ms, cut.end_ms), finished=True)
    return cut._replace(finished=False)


def matcher(source: str, texts: Collection[str], typed: str) -> Matcher:
    """Match messages by the first of these that fits any.

    They begin with these whole words; they begin with this text; they fit it as a pattern with *
    and ?; they hold it as a regular expression.
    """
    beginning = r"\s+".join(map(re.escape, split_lateness(typed.strip())[1].split()))
    patterns = [beginning + r"(\s|$)", beginning]
    if re.search(r"[*?\[\\^$|+]", typed):
        patterns += [fnmatch.translate(typed.strip()), f".*?(?:{typed.strip()})"]
    for pattern in patterns:
        with suppress(re.error):
            matches = re.compile(pattern, re.IGNORECASE).match
            if any(map(matches, texts)):
                return matches
    words = {" ".join(text.split()[: len(typed.split())]) for text in texts}
    similar = ", ".join(f"'{word}'" for word in get_close_matches(typed, sorted(words), 3, 0.4))
    raise InputError(
        f"{source}: no message begins with '{typed}'. "
        + (f"The nearest are {similar}." if similar else "Look at its messages.")
    )
