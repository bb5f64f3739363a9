"""The ways to cut a recording: at TRIALID, at its segments, or at the user's own messages."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from itertools import pairwise
from math import inf
from typing import NamedTuple

from analysis.io.recording import Recording, split_lateness
from analysis.io.segments import Segment
from stimuli_tools.common import messages
from stimuli_tools.common.errors import InputError

Timeline = list[tuple[float, str]]
Matcher = Callable[[str], object]

_is_trial_start = re.compile(rf"{messages.TRIAL_START}(?![A-Za-z_])").match
_is_trial_end = re.compile(rf"{messages.TRIAL_END}\b").match
_is_variable = re.compile(r"!V\s+TRIAL_VAR\s+(\S+)").match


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


def cut_recording(
    recording: Recording,
    segments: list[Segment],
    start_message: str | None,
    end_message: str | None,
) -> list[Cut]:
    timeline = recording.timeline
    cuts = _cut_at_trial_ids(recording) or _cut_at_segments(timeline, segments)
    is_end = _matcher(recording, end_message) if end_message else None
    if start_message:
        return _cut_at_own_start(timeline, _matcher(recording, start_message), is_end, cuts)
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
        cuts.append(_stop_at(_is_trial_end, cut, timeline) if closes else cut)
    return cuts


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
    cuts = groups.pop(-1, [])
    for index, parts in groups.items():
        cuts += _divide_messages(usual[index], parts, timeline)
    return sorted(cuts, key=lambda cut: cut.start_ms)


def _divide_messages(whole: Cut, parts: list[Cut], timeline: Timeline) -> list[Cut]:
    """Give the messages of a usual trial to the trials that the user's messages cut out of it."""
    if len(parts) == 1:
        trial_id = whole.trial_id if whole.has_id else parts[0].trial_id
        return [parts[0]._replace(trial_id=trial_id, lines=whole.lines)]
    variables = {
        line: match[1] for line in whole.lines if (match := _is_variable(timeline[line][1]))
    }
    starts = [part.lines.start for part in parts]
    leading = variables and min(variables) < starts[0] and max(variables) < starts[-1]
    edges = [whole.lines.start, *(starts[:-1] if leading else starts[1:]), whole.lines.stop]
    times_set = Counter(variables.values())
    once = [timeline[line][1] for line, name in variables.items() if times_set[name] == 1]
    return [
        part._replace(lines=range(*lines), shared_variables=once if whole.has_id else ())
        for part, lines in zip(parts, pairwise(edges), strict=True)
    ]


def _time_of(line: int, timeline: Timeline) -> float:
    return timeline[line][0] if line < len(timeline) else inf


def _stop_at(is_end: Matcher, cut: Cut, timeline: Timeline) -> Cut:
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
