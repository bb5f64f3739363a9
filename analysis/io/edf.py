"""EDF files, read by SR Research's library into the tables that their ASC would give."""

import json
import math
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from analysis.io import edf_dump
from analysis.io.assemble import MISSING_FROM, SampleTable, assemble, to_text
from analysis.io.recording import EVENT_COLUMNS, EYES, UNKNOWN_TIME, Recording
from analysis.io.segments import CORNEAL_TRACKING, JUMP_MS, PUPIL_TRACKING, Segment
from analysis.io.typed_table import typed_table
from stimuli_tools.common.errors import GazelabError, InputError, Note, require

MAX_BYTES = 10**9
_TIMEOUT_S, _TIMEOUT_S_PER_MB = 30, 3
_SAMPLES_AT_ONCE = 2**15
_SEGMENT_MESSAGE = b"!MODE RECORD"
"""The tracker logs this at each start, and an EDF holds messages as plain text."""

# The numbers and names below are those of the EDF access API's headers.
_MISSING = -32768
_HALF_MS_LATER, _HAS_TARGET = 0x0002, 0x0010
_POSITIONS = {
    "gaze": (0x0400, "gx", "gy"),
    "href": (0x0800, "hx", "hy"),
    "pupil": (0x1000, "px", "py"),
}
_INTERPOLATED, _REFLECTION_LOST, _REFLECTION_RECOVERING = 0x1000, 0x0100, 0x0400
"""Bits of a sample's errors. The right eye's are one higher than the left's."""
_SAMPLE_FORMATS = {
    **dict.fromkeys(("gx", "gy", "hx", "hy", "px", "py", "pa"), "2f4"),
    "time": "u4",
    "hdata": "8i2",
    "flags": "u2",
    "errors": "u2",
}
_KIND_OF_END = {4: "blink", 6: "saccade", 8: "fixation"}
"""The type of an event's start is one lower."""


def read_edf(path: Path, note: Note) -> Recording:
    require("eyelinkio", f"Reading {path}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: it is larger than {MAX_BYTES / 1e9:g} GB, the limit for an EDF.")
    with TemporaryDirectory(prefix="gazelab-", ignore_cleanup_errors=True) as scratch:
        dump = _run_library(path, Path(scratch), note)
        segments, rows, number_after_mark = _segments(path, dump["segments"], dump["n_samples"])
        messages = [(time_ms, bytes.fromhex(text)) for time_ms, text in dump["messages"]]
        _check_complete(path, segments, [text for _, text in messages])
        samples = _samples(path, Path(scratch) / "samples", dump, segments, rows)
    return assemble(
        path,
        [to_text(line.lstrip(b"*")) for line in bytes.fromhex(dump["header"]).splitlines()],
        segments,
        samples,
        _events(dump["events"], number_after_mark),
        messages,
        _inputs(dump["inputs"]),
    )


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path}: the EDF is damaged or cut off ({cause}). Copy it from the Host PC again, or try "
        "edf2asc with -failsafe and give the ASC."
    )


def _run_library(path: Path, scratch: Path, note: Note) -> dict[str, Any]:
    shutil.copyfile(path, scratch / "recording.edf")  # The library takes only plain ASCII paths.
    try:
        outcome = subprocess.run(
            [sys.executable, "-P", edf_dump.__file__, "recording.edf", "samples", "others.json"],
            cwd=scratch,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_S + _TIMEOUT_S_PER_MB * path.stat().st_size / 1e6,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise _damaged(path, "SR Research's library did not finish reading it") from None
    if outcome.returncode == edf_dump.NOT_LOADED:
        raise GazelabError(
            f"{path}: SR Research's library does not load on this machine "
            f"({to_text(outcome.stderr)}). Convert the file with edf2asc, and give the ASC."
        )
    if outcome.returncode:
        raise _damaged(path, "SR Research's library cannot read it")
    if b"Inserting dummy samples" in outcome.stdout:
        note(
            f"{path}: samples are missing from the EDF, and were filled in as lost. "
            "If the Host PC's copy is larger, use that."
        )
    return json.loads((scratch / "others.json").read_text(encoding="utf-8"))


def _check_complete(path: Path, segments: list[Segment], texts: list[bytes]) -> None:
    """At some damage the library just stops, as if the file ended there."""
    if segments and np.isnan(segments[-1].end_ms):
        raise _damaged(path, f"segment {segments[-1].number} has no end")
    if sum(text.count(_SEGMENT_MESSAGE) for text in texts) < path.read_bytes().count(
        _SEGMENT_MESSAGE
    ):
        raise _damaged(path, f"it cannot be read past segment {len(segments)}")


def _segments(
    path: Path, marks: list[dict[str, Any]], n_samples: int
) -> tuple[list[Segment], list[range], list[int]]:
    """Return the segments, the rows of their samples, and the open segment after each mark."""
    segments: list[Segment] = []
    first_rows: list[int] = []
    number_after_mark = [0]
    for mark in marks:
        starts = mark["state"] != 0
        if not starts and segments:
            segments[-1].end_ms = float(mark["time"])
        elif starts and not (number_after_mark[-1] and first_rows[-1] == mark["n_samples"]):
            segments.append(_segment(len(segments) + 1, mark))
            first_rows.append(mark["n_samples"])
        number_after_mark.append(len(segments) if starts else 0)
    if [*first_rows, n_samples][0] > 0:
        raise _damaged(path, "it has samples before its first start")
    return (
        segments,
        [range(*pair) for pair in pairwise([*first_rows, n_samples])],
        number_after_mark,
    )


def _segment(number: int, mark: dict[str, Any]) -> Segment:
    recorded = [kind for kind, (bit, _, _) in _POSITIONS.items() if mark["sflags"] & bit]
    return Segment(
        number,
        float(mark["time"]),
        eyes=tuple(eye for index, eye in enumerate(EYES) if mark["eye"] >> index & 1),
        rate_hz=mark["sample_rate"],
        coordinates=recorded[0] if recorded else "gaze",
        pupil_measure="diameter" if mark["pupil_type"] else "area",
        tracking=CORNEAL_TRACKING if mark["recording_mode"] else PUPIL_TRACKING,
    )


def _samples(
    path: Path, file: Path, dump: dict[str, Any], segments: list[Segment], rows: list[range]
) -> pd.DataFrame:
    structure = np.dtype(
        {
            "names": list(_SAMPLE_FORMATS),
            "formats": list(_SAMPLE_FORMATS.values()),
            "offsets": [dump["sample_offsets"][name] for name in _SAMPLE_FORMATS],
            "itemsize": dump["sample_bytes"],
        }
    )
    table = SampleTable(dump["n_samples"])
    with file.open("rb") as stream:
        for segment, own in zip(segments, rows, strict=True):
            last_ms = -np.inf
            for first in own[::_SAMPLES_AT_ONCE]:
                raw = np.fromfile(stream, structure, min(_SAMPLES_AT_ONCE, own.stop - first))
                columns = _sample_columns(raw, segment, table)
                _check_steps(path, segment, np.diff(columns["time_ms"], prepend=last_ms))
                last_ms = columns["time_ms"][-1]
                table.append(segment.number, columns)
    return table.finish()


def _check_steps(path: Path, segment: Segment, steps_ms: np.ndarray) -> None:
    if steps_ms.min() <= 0:
        raise _damaged(path, f"time runs backwards in segment {segment.number}")
    jump_ms = steps_ms[np.isfinite(steps_ms)].max(initial=0)
    if jump_ms > JUMP_MS:
        cause = f"its clock jumps by {jump_ms / 1000:.0f} s within segment {segment.number}"
        raise _damaged(path, f"{cause}, as when two files were spliced")


def _sample_columns(raw: np.ndarray, segment: Segment, table: SampleTable) -> dict[str, np.ndarray]:
    columns = {"time_ms": raw["time"] + 0.5 * (raw["flags"] & _HALF_MS_LATER > 0)}
    _, x, y = _POSITIONS[segment.coordinates]
    for eye in segment.eyes:
        for name, field in (("x", x), ("y", y), ("pupil", "pa")):
            columns[f"{eye}_{name}"] = _measured(raw[field][:, EYES.index(eye)])
        columns[f"{eye}_pupil"][np.isnan(columns[f"{eye}_x"])] = np.nan  # As edf2asc has it.
    which, errors = pd.factorize(raw["errors"])
    codes = [table.code("flags", _flags(int(bits), segment.eyes)) for bits in errors]
    columns["flags"] = np.array(codes, np.int32)[which]
    if raw["flags"][0] & _HAS_TARGET:
        columns["target_x"], columns["target_y"], distance = _measured(raw["hdata"][:, :3].T)
        columns["target_distance_mm"] = distance / 10
    return columns


def _measured(values: Any) -> np.ndarray:
    """The tracker stores tenths or hundredths; rounding undoes the library's single precision."""
    values = np.asarray(values, float)
    return np.where(
        (np.abs(values) >= MISSING_FROM) | (values == _MISSING), np.nan, values.round(2)
    )


def _flags(errors: int, eyes: tuple[str, ...]) -> str:
    """Spell a sample's warnings as edf2asc does."""
    letters = [("I", _INTERPOLATED)]
    for shift in map(EYES.index, eyes):
        letters += [("C", _REFLECTION_LOST << shift), ("R", _REFLECTION_RECOVERING << shift)]
    return "".join(letter if errors & bit else "." for letter, bit in letters)


def _events(items: list[dict[str, Any]], number_after_mark: list[int]) -> pd.DataFrame:
    rows, begun_ms = [], {}
    for item in items:
        if item["type"] not in _KIND_OF_END:
            begun_ms[item["type"] + 1, item["eye"]] = item["sttime"]
            continue
        start_ms = begun_ms.pop((item["type"], item["eye"]), np.nan)
        row = {
            "kind": _KIND_OF_END[item["type"]],
            "eye": EYES[item["eye"] == 1],
            "segment": number_after_mark[item["n_marks"]],
            "start_ms": start_ms if item["sttime"] == UNKNOWN_TIME else item["sttime"],
            "end_ms": item["entime"],
        }
        if row["kind"] == "fixation":
            row |= {"x": item["gavx"], "y": item["gavy"], "pupil": item["ava"]}
        elif row["kind"] == "saccade":
            row |= {"x": item["gstx"], "y": item["gsty"], "end_x": item["genx"]}
            row |= {"end_y": item["geny"], "peak_velocity_deg_s": item["pvel"]}
            row["amplitude_deg"] = _amplitude_deg(item)
        rows.append(row)
    events = typed_table(rows, EVENT_COLUMNS)
    measures = events.loc[:, "x":].columns
    events[measures] = _measured(events[measures])
    return events


def _amplitude_deg(saccade: dict[str, Any]) -> float:
    """Divide by the mean of the pixels per degree at its two ends, as edf2asc does."""
    steps_deg = []
    for axis in "xy":
        px_per_deg = (saccade[f"supd_{axis}"] + saccade[f"eupd_{axis}"]) / 2
        step_px = saccade[f"gen{axis}"] - saccade[f"gst{axis}"]
        steps_deg.append(step_px / px_per_deg if px_per_deg > 0 else np.nan)
    return math.hypot(*steps_deg)


def _inputs(items: list[tuple[int, bool, int]]) -> list[tuple[float, str, int]]:
    inputs: list[tuple[float, str, int]] = []
    for time_ms, is_button, value in items:
        if not is_button:
            inputs.append((time_ms, "port", value))
            continue
        changed, pressed = divmod(value, 256)
        inputs += [
            (time_ms, f"button {n + 1}", pressed >> n & 1) for n in range(8) if changed >> n & 1
        ]
    return inputs
