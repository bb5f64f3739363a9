"""One eye's physio file, in milliseconds and in pixels from the top left."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from pydantic import BaseModel, Field, ValidationError

from analysis.dataset.bids.tsv import MISSING, read_packed
from analysis.importing.bids.runs import Run
from analysis.io.recording import MESSAGE_COLUMNS
from analysis.io.typed_table import typed_table
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.notes import Note
from stimuli_tools.common.settings import validate
from stimuli_tools.geometry import Screen

_MS_PER_UNIT = (1.0, 1000.0, 1e-3, 1e-6)
"""Timestamps come in ms, s, µs or ns. The sampling frequency tells which; Units may be absent."""
_MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0}
_SHARE_OF_EDGE = {"left": 0.0, "top": 0.0, "center": 0.5, "right": 1.0, "bottom": 1.0}


class _Sidecar(BaseModel):
    columns: list[str] = Field(alias="Columns")
    rate_hz: float = Field(alias="SamplingFrequency", gt=0)
    start_s: float = Field(0, alias="StartTime", allow_inf_nan=False)
    eye: str = Field(alias="RecordedEye")
    system: str = Field("gaze-on-screen", alias="SampleCoordinateSystem")


@dataclass(frozen=True)
class Presentation:
    """What a run says of its screen."""

    screen: Screen | None
    resolution_px: tuple[int, int] | None
    origin: tuple[str, str]
    """Where gaze counts from, vertically and then horizontally."""

    @classmethod
    def of(cls, run: Run, note: Note) -> "Presentation":
        fields = run.sidecar(run.path, "events").get("StimulusPresentation")
        fields = fields if isinstance(fields, dict) else {}
        origin = fields.get("ScreenOrigin", ["top", "left"])
        if not (
            isinstance(origin, list)
            and len(origin) == 2
            and all(str(e) in _SHARE_OF_EDGE for e in origin)
        ):
            raise InputError(
                f'{run.path}: its ScreenOrigin is {origin}. Write one like ["top", "left"].'
            )
        is_turned = origin[0] in ("left", "right") or origin[1] in ("top", "bottom")
        resolution = _numbers(fields.get("ScreenResolution"), 2)
        resolution_px = (round(resolution[0]), round(resolution[1])) if resolution else None
        vertical, horizontal = reversed(origin) if is_turned else origin
        return cls(
            _screen(run.path, fields, resolution_px, note), resolution_px, (vertical, horizontal)
        )


@dataclass(frozen=True)
class Physio:
    """One eye of a run."""

    eye: str
    rate_hz: float
    samples: pd.DataFrame
    """``x``, ``y`` and ``pupil``, by time in ms."""
    zero_ms: float
    """The time from which the onsets in the events file count."""
    messages: pd.DataFrame
    fields: dict[str, Any]


def read_physio(run: Run, path: Path, presentation: Presentation, note: Note) -> Physio:
    fields = run.sidecar(path, "physio")
    sidecar = validate(_Sidecar, fields, f"The sidecar of {path}")
    if sidecar.system != "gaze-on-screen":
        raise InputError(
            f"{path}: its coordinates are {sidecar.system}, and gazelab needs gaze-on-screen."
        )
    if lacking := [n for n in ("x_coordinate", "y_coordinate") if n not in sidecar.columns]:
        raise InputError(f"{path}: its sidecar lists no column {lacking[0]}. Correct Columns.")
    numeric = ("timestamp", "x_coordinate", "y_coordinate", "pupil_size")
    table = read_packed(
        path, {n: pl.Float64 if n in numeric else pl.String for n in sidecar.columns}
    )
    if len(table) < 2:
        raise InputError(f"{path}: it holds no samples. Copy or download it again.")
    values = {name: table[name].to_numpy() for name in numeric if name in table.columns}
    stamps = values.get("timestamp", np.arange(len(table)) * 1000 / sidecar.rate_hz)
    time_ms, ms_per_unit = _milliseconds(path, stamps, sidecar.rate_hz)
    x, y = (_pixels(path, values, fields, axis, presentation, note) for axis in "xy")
    pupil = values.get("pupil_size", x * np.nan)
    samples = pd.DataFrame(
        {"x": x + 0 * y, "y": y + 0 * x, "pupil": np.where(pupil > 0, pupil, np.nan)}, time_ms
    )
    messages = _messages(run, path, ms_per_unit, time_ms[0], sidecar.rate_hz)
    zero_ms = time_ms[0] - 1000 * sidecar.start_s
    return Physio(sidecar.eye.lower(), sidecar.rate_hz, samples, zero_ms, messages, fields)


def _numbers(value: Any, count: int) -> list[float] | None:
    values = value if isinstance(value, list) else [value]
    fits = len(values) == count and all(isinstance(v, int | float) and v > 0 for v in values)
    return values if fits else None


def _screen(
    path: Path, fields: dict[str, Any], resolution_px: tuple[int, int] | None, note: Note
) -> Screen | None:
    size_m, distance_m = (
        _numbers(fields.get("ScreenSize"), 2),
        _numbers(fields.get("ScreenDistance"), 1),
    )
    if not (size_m and distance_m and resolution_px):
        return None
    width_mm, height_mm, distance_mm = (round(1000 * metres, 6) for metres in size_m + distance_m)
    try:
        if max(width_mm, distance_mm) < 10_000:
            return Screen(
                width_px=resolution_px[0],
                height_px=resolution_px[1],
                width_mm=width_mm,
                height_mm=height_mm,
                distance_mm=distance_mm,
            )
    except ValidationError:
        pass
    note(
        f"{path}: ScreenSize {size_m} and ScreenDistance {distance_m[0]} cannot be a screen's, in "
        "metres, and were not used. Give the screen with --rig."
    )
    return None


def _milliseconds(path: Path, stamps: np.ndarray, rate_hz: float) -> tuple[np.ndarray, float]:
    """Return rising times in ms, and how many ms the unit of the timestamps is."""
    steps = np.diff(stamps)
    if rate_hz == 2000 and (steps == 0).mean() > 0.3:  # EyeLink writes each whole ms twice.
        stamps = stamps + np.append(0, steps == 0) * np.median(steps[steps > 0]) / 2
        steps = np.diff(stamps)
    if not (steps > 0).all():
        line = np.argmin(steps > 0) + 2
        raise InputError(f"{path}, line {line}: the timestamp does not rise. Split the run there.")
    for ms_per_unit in _MS_PER_UNIT:
        if 0.7 < np.median(steps) * ms_per_unit * rate_hz / 1000 < 1.4:
            return np.round(stamps * ms_per_unit, 4), ms_per_unit
    raise InputError(
        f"{path}: its timestamps are {np.median(steps):g} apart, which in no unit is the "
        f"SamplingFrequency of {rate_hz:g} Hz. Correct the sidecar."
    )


def _pixels(
    path: Path,
    values: dict[str, np.ndarray],
    fields: dict[str, Any],
    axis: str,
    presentation: Presentation,
    note: Note,
) -> np.ndarray:
    name, index = f"{axis}_coordinate", "xy".index(axis)
    described = fields.get(name)
    unit = str(described.get("Units", MISSING) if isinstance(described, dict) else MISSING).lower()
    position = np.where(np.abs(values[name]) < 1e8, values[name], np.nan)
    screen, edge = presentation.screen, presentation.origin[1 - index]
    if unit in _MM_PER_UNIT and screen:
        px_per_mm = (screen.width_px / screen.width_mm, screen.height_px / screen.height_mm)[index]
        position = position * _MM_PER_UNIT[unit] * px_per_mm
    elif unit not in ("pixel", "pixels", "px"):
        raise InputError(
            f"{path}: the Units of {name} are {unit}. gazelab reads pixel, and m, cm or mm on a "
            "screen of known size. Correct the sidecar, or give the screen with --rig."
        )
    if edge in ("top", "left"):
        return position
    if presentation.resolution_px is None:
        raise InputError(
            f"{path}: its gaze counts from the {edge} of a screen whose ScreenResolution is "
            "unknown. Give the screen with --rig."
        )
    if edge == "center" and axis == "y":
        note("BIDS does not say which way y runs from the centre. It was taken to run upwards.")
    runs_back = edge == "right" or axis == "y"
    return _SHARE_OF_EDGE[edge] * presentation.resolution_px[index] + (
        -position if runs_back else position
    )


def _messages(
    run: Run, physio: Path, ms_per_unit: float, first_ms: float, rate_hz: float
) -> pd.DataFrame:
    fields = run.sidecar(physio, "physioevents")
    files, columns = run.applying(physio, "physioevents.tsv.gz"), fields.get("Columns")
    if not files or not isinstance(columns, list) or not {"onset", "message"} <= set(columns):
        return typed_table([], MESSAGE_COLUMNS)
    table = read_packed(files[-1], {n: pl.Float64 if n == "onset" else pl.String for n in columns})
    table = table.drop_nulls(["onset", "message"])
    onsets = table["onset"].to_numpy()
    by_row = fields.get("OnsetSource") == MISSING
    time_ms = first_ms + onsets * 1000 / rate_hz if by_row else onsets * ms_per_unit
    texts = table["message"].str.strip_chars('"').to_list()
    return typed_table(list(zip(time_ms, texts, strict=True)), MESSAGE_COLUMNS)
