"""Small made-up inputs whose trials and fixations are known."""

import numpy as np
import pandas as pd

from analysis import import_files

TRIAL_MS = 900
PLACES_PX = [(200.5, 150.0), (600.0, 450.5), (300.0, 600.0)]
"""Each trial has a fixation of about 300 ms at each of these."""


def gaze(time_ms):
    """Positions at these times from the start of a trial."""
    rng = np.random.default_rng(0)
    edges_ms = [0, 285, 315, 585, 615, TRIAL_MS]
    return [
        (np.interp(time_ms, edges_ms, np.repeat(axis, 2)) + rng.normal(0, 0.3, len(time_ms))).round(
            1
        )
        for axis in zip(*PLACES_PX, strict=True)
    ]


def asc_text(trials, *, first_lines=()):
    """A 500 Hz recording. `trials` gives each TRIALID, and its messages by time in the trial."""
    lines = [f"MSG\t1 {text}" for text in ("DISPLAY_COORDS 0 0 1023 767", *first_lines)]
    for place, (trial_id, messages) in enumerate(trials.items()):
        start, time_ms = 10_000 + 2000 * place, np.arange(0, TRIAL_MS, 2)
        timed = [
            (t, f"{start + t}\t{x}\t{y}\t900.0\t...")
            for t, x, y in zip(time_ms, *gaze(time_ms), strict=True)
        ]
        timed += [(t, f"MSG\t{start + t} {text}") for t, text in messages]
        timed.append((TRIAL_MS - 0.5, f"END\t{start + TRIAL_MS}\tSAMPLES\tEVENTS"))
        lines += [f"MSG\t{start - 5} TRIALID {trial_id}", f"START\t{start}\tLEFT\tSAMPLES\tEVENTS"]
        lines.append("SAMPLES\tGAZE\tLEFT\tRATE\t500.00\tTRACKING\tCR\tFILTER\t2")
        lines += [line for _, line in sorted(timed, key=lambda pair: pair[0])]
    return "\n".join(lines) + "\n"


def closing(**variables):
    """The messages that end a trial."""
    texts = [f"!V TRIAL_VAR {name} {value}" for name, value in variables.items()]
    return [(TRIAL_MS + 1, text) for text in (*texts, "TRIAL_RESULT 0")]


def fixations(trials=(1, 2), participants=("007", "012")):
    """A table of fixations under gazelab's own names."""
    rows = [
        (participant, trial, 300 * index, 280, x, y, f"{'abcdef'[place]}.jpg")
        for participant in participants
        for place, trial in enumerate(trials)
        for index, (x, y) in enumerate(PLACES_PX)
    ]
    names = ["participant", "trial", "start_ms", "duration_ms", "x_px", "y_px", "stimulus"]
    return pd.DataFrame(rows, columns=names)


def fixation_report(**options):
    names = ["RECORDING_SESSION_LABEL", "TRIAL_INDEX", "CURRENT_FIX_START", "CURRENT_FIX_DURATION"]
    return fixations(**options).set_axis(
        [*names, "CURRENT_FIX_X", "CURRENT_FIX_Y", "picture"], axis=1
    )


def sample_report(rate_hz=500):
    """Two trials of the right eye, in the columns that Data Viewer gives for either eye."""
    time_ms = np.arange(0, TRIAL_MS, 1000 / rate_hz)
    x, y = gaze(time_ms)
    messages = pd.Series(time_ms).map({300: "IMAGE_ON a;other", 600: "IMAGE_OFF"})
    return pd.concat(
        pd.DataFrame(
            {"RECORDING_SESSION_LABEL": "007", "TRIAL_INDEX": trial, "picture": picture}
            | {"TIMESTAMP": (5000 * trial + time_ms).astype(int), "SAMPLE_MESSAGE": messages}
            | {"LEFT_GAZE_X": None, "LEFT_GAZE_Y": None, "LEFT_PUPIL_SIZE": None}
            | {"RIGHT_GAZE_X": x, "RIGHT_GAZE_Y": y, "RIGHT_PUPIL_SIZE": 900.0}
        )
        for trial, picture in ((1, "a.jpg"), (2, "b.jpg"))
    )


def save(path, content, **how):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content, encoding="utf-8")
    else:
        content.to_csv(path, index=False, **how)
    return path


def run_import(out, *paths, columns=(), **options):
    return import_files(paths, out, column=columns, **options)
