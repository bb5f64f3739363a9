"""ASC text, as SR Research's converter writes it."""

from typing import NamedTuple

import numpy as np
import polars as pl

from protocols.tracker.base import X_COLUMN, GazeEvent
from protocols.tracker.settings import TrackerSettings
from stimuli_tools.geometry import Screen


class TimedLine(NamedTuple):
    """A line that stands before the first sample at or after its time."""

    time_ms: float
    text: str


def header(model: str, date: str) -> bytes:
    lines = [
        f"** CONVERTED FROM {model}",
        f"** DATE: {date}",
        "** TYPE: EDF_FILE BINARY EVENT SAMPLE TAGGED",
        "** VERSION: EYELINK II 1",
        "** SOURCE: EYELINK CL",
        f"** CAMERA: {model}",
        "** RECORDED BY gazelab: SIMULATED DATA, NO REAL GAZE",
        "**",
        "",
    ]
    return _joined(lines)


def message(time_ms: float, text: str) -> TimedLine:
    return TimedLine(time_ms, f"MSG\t{int(time_ms)} {text}")


def block(
    samples: np.ndarray,
    events: list[GazeEvent],
    messages: list[TimedLine],
    settings: TrackerSettings,
    screen: Screen,
) -> bytes:
    """One recording from START to END, with events and messages in their places among samples."""
    time_ms, px_per_deg = samples[:, 0], screen.px_per_deg
    lines = messages + [
        line
        for event in events
        for eye in settings.eye_names
        for line in _event_lines(event, eye, samples, settings.rate_hz, px_per_deg)
    ]
    lines.sort(key=lambda line: line.time_ms)
    text = _sample_text(samples, settings.eye_names)
    line_starts = np.r_[0, np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1]
    cuts = line_starts[np.searchsorted(time_ms, [line.time_ms for line in lines])]
    pieces, done = [_block_start(int(time_ms[0]), settings, screen)], 0
    for line, cut in zip(lines, cuts, strict=True):
        pieces += [text[done:cut], _joined([line.text])]
        done = cut
    resolution = f"{px_per_deg:7.2f}"
    end = f"END\t{int(time_ms[-1]) + 1} \tSAMPLES\tEVENTS\tRES\t{resolution}\t{resolution}"
    return b"".join([*pieces, text[done:], _joined([end])])


def _block_start(start_ms: int, settings: TrackerSettings, screen: Screen) -> bytes:
    eyes = "\t".join(eye.upper() for eye in settings.eye_names)
    mode = f"CR {settings.rate_hz} 2 1 {''.join(eye[0].upper() for eye in settings.eye_names)}"
    layout = f"GAZE\t{eyes}\tRATE\t{settings.rate_hz:7.2f}\tTRACKING\tCR\tFILTER\t2"
    coordinates = f"0.00 0.00 {screen.width_px - 1:.2f} {screen.height_px - 1:.2f}"
    return _joined(
        [
            message(start_ms, f"RECCFG {mode}").text,
            message(start_ms, f"GAZE_COORDS {coordinates}").text,
            f"START\t{start_ms} \t{eyes}\tSAMPLES\tEVENTS",
            "PRESCALER\t1",
            "VPRESCALER\t1",
            "PUPIL\tAREA",
            f"EVENTS\t{layout}",
            f"SAMPLES\t{layout}",
            message(start_ms, f"!MODE RECORD {mode}").text,
        ]
    )


def _sample_text(samples: np.ndarray, eyes: tuple[str, ...]) -> bytes:
    # At 2000 Hz each whole millisecond stands twice, as in real files.
    columns = [pl.Series("time", samples[:, 0].astype(np.int64))]
    for eye in eyes:
        x, y, pupil = samples[:, X_COLUMN[eye] : X_COLUMN[eye] + 3].T
        values = {"x": x, "y": y, "pupil": np.nan_to_num(pupil)}
        columns += [pl.Series(f"{eye}_{k}", v, nan_to_null=True) for k, v in values.items()]
    table = pl.DataFrame(columns).with_columns(flags=pl.lit("." * (2 * len(eyes) + 1)))
    text = table.write_csv(include_header=False, separator="\t", float_precision=1, null_value=".")
    return text.encode("ascii")


def _event_lines(
    event: GazeEvent, eye: str, samples: np.ndarray, rate_hz: int, px_per_deg: float
) -> list[TimedLine]:
    first, stop = samples[:, 0].searchsorted([event.start_ms, event.end_ms])
    if stop - first < 2:
        return []
    gaze = samples[first:stop, X_COLUMN[eye] : X_COLUMN[eye] + 3]
    start_ms, end_ms = samples.item(first, 0), samples.item(stop - 1, 0)
    fields = [str(int(end_ms)), str(int(end_ms - start_ms + 1000 / rate_hz))]
    if event.kind == "fixation":
        x, y, pupil = gaze.mean(axis=0).tolist()
        fields += [_number(x), _number(y), _number(pupil, 0)]
    elif event.kind == "saccade":
        steps_deg = np.hypot(*np.diff(gaze[:, :2], axis=0).T) / px_per_deg
        amplitude_deg = np.hypot(*(gaze[-1, :2] - gaze[0, :2])) / px_per_deg
        fields += [_number(value) for value in gaze[[0, -1], :2].ravel().tolist()]
        fields += [_number(amplitude_deg, 2), _number(np.fmax.reduce(steps_deg) * rate_hz, 0)]
    word = {"fixation": "FIX", "saccade": "SACC", "blink": "BLINK"}[event.kind]
    opening = f"{word} {eye[0].upper()}".ljust(8) + str(int(start_ms))
    return [
        TimedLine(start_ms, f"S{opening}"),
        TimedLine(end_ms + 0.25, "\t".join([f"E{opening}", *fields])),
    ]


def _number(value: float, decimals: int = 1) -> str:
    return f"{value:7.{decimals}f}" if value == value else "   ."


def _joined(lines: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
