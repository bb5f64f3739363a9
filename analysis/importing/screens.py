"""The screens of a trial whose images change. Each is a measured phase, like a session's step."""

import re
from dataclasses import replace
from itertools import pairwise

from analysis.dataset.schema import STIMULUS
from analysis.dataset.spans import TrialSpan

AT_ONCE_MS = 200
"""Images that are logged within this time of each other form one screen. A screen that is up for
less is gone before gaze can answer it."""
_shows = re.compile(r"!V\s+(?:IMGLOAD\s+|VFRAME(?:\s+\S+){3}\s+)(.+)", re.IGNORECASE).match


def with_screens(span: TrialSpan) -> TrialSpan:
    """Begin a phase, ``screen_2`` and so on, wherever the messages put up a new image or video."""
    if tuple(span.measured) != (STIMULUS,) or STIMULUS not in span.phases:
        return span
    onset_ms, end_ms = span.phases[STIMULUS]
    edges_ms, last_ms, shown = [onset_ms], onset_ms, set[str]()
    for time_ms, text in span.messages:
        match = _shows(text)
        if match and match[1] not in shown:
            if shown and last_ms + AT_ONCE_MS < time_ms < end_ms - AT_ONCE_MS:
                edges_ms.append(time_ms)
                shown.clear()
            shown.add(match[1])
            last_ms = max(time_ms, onset_ms)
    names = [STIMULUS, *(f"screen_{n}" for n in range(2, len(edges_ms) + 1))]
    screens = dict(zip(names, pairwise([*edges_ms, end_ms]), strict=True))
    return replace(span, phases=span.phases | screens, measured=names)
