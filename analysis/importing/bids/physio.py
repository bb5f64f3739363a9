"""One eye's physio file, in milliseconds and in pixels from the top left."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from pydantic import BaseModel, Field, ValidationError

from analysis.dataset.bids.tsv import MISSING, read_packed
from analysis.importing.bids.runs import Run
from analysis.io.assemble import is_lost_mark
from analysis.io.recording import MESSAGE_COLUMNS
from analysis.io.typed_table import typed_table
from stimuli_tools.common.errors import InputError, Note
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
    eye: str = Field("unnamed", alias="RecordedEye")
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
        fields: dict[str, Any] = {}
        for sidecar in (run.sidecar(run.path, suffix) for suffix in ("physio", "events")):
            nested = sidecar.get("StimulusPresentation")
            # Drafts of the specification had these fields at the top of a sidecar.
            fields |= _known(sidecar) | _known(nested if isinstance(nested, dict) else {})
        origin = re.findall(r"[a-z]+", str(fields.get("ScreenOrigin", "top left")).lower())
        origin = [word.replace("centre", "center") for word in origin]
        origin = origin * 2 if origin == ["center"] else origin
        if len(origin) != 2 or not all(edge in _SHARE_OF_EDGE for edge in origin):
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
    ms_per_unit: float
    """Of the file's timestamps."""
    messages: pd.DataFrame
    fields: dict[str, Any]


def read_physio(run: Run, path: Path, presentation: Presentation, note: Note) -> Physio:
    fields = _known(run.sidecar(path, "physio"))
    sidecar = validate(_Sidecar, fields, f"The sidecar of {path}")
    # Drafts of the specification put the eye before these names.
    sidecar.columns = [re.sub(r"^eye\d?_", "", name) for name in sidecar.columns]
    fields |= {re.sub(r"^eye\d?_", "", name): value for name, value in fields.items()}
    if sidecar.system.lower() != "gaze-on-screen":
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
    lost = is_lost_mark(values["x_coordinate"], values["y_coordinate"])
    lost &= "center" not in presentation.origin  # From there, (0, 0) is a place like any other.
    pupil = values.get("pupil_size")
    if pupil is not None and (pupil > 0).any():
        lost |= pupil <= 0
    values["x_coordinate"] = np.where(lost, np.nan, values["x_coordinate"])
    x, y = (_pixels(path, values, fields, axis, presentation, note) for axis in "xy")
    pupil = values.get("pupil_size", x * np.nan)
    samples = pd.DataFrame(
        {"x": x + 0 * y, "y": y + 0 * x, "pupil": np.where(pupil > 0, pupil, np.nan)}, time_ms
    )
    messages = _messages(run, path, ms_per_unit, time_ms[0], sidecar.rate_hz)
    zero_ms = time_ms[0] - 1000 * sidecar.start_s
    return Physio(
        sidecar.eye.lower(), sidecar.rate_hz, samples, zero_ms, ms_per_unit, messages, fields
    )


def _known(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in (None, MISSING)}


def _numbers(value: Any, count: int) -> list[float] | None:
    """Positive numbers, from a number, a list or a text such as 1920x1080."""
    values = [float(word) for word in re.findall(r"\d+\.?\d*(?:e-?\d+)?", str(value))]
    if count == 1 and len(values) == 3:  # The screen's position, as x, y and z from the eye.
        values = [math.hypot(*values)]
    return values if len(values) == count and all(values) else None


def _screen(
    path: Path, fields: dict[str, Any], resolution_px: tuple[int, int] | None, note: Note
) -> Screen | None:
    size_m, distance_m = (
        _numbers(fields.get("ScreenSize"), 2),
        _numbers(fields.get("ScreenDistance"), 1),
    )
    if not (size_m and distance_m and resolution_px):
        parts = {
            "ScreenSize": size_m,
            "ScreenDistance": distance_m,
            "ScreenResolution": resolution_px,
        }
        if size_m or distance_m:
            lacking = " and ".join(name for name, value in parts.items() if not value)
            note(f"{path}: it has no usable {lacking}. For degrees, give the screen with --rig.")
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
    if unit in (MISSING, "a.u.") and np.nanmedian(np.abs(np.append(position, 0))) > 10:
        note(f"{path}: its sidecar gives no Units for its gaze, which was taken to be in pixels.")
    elif unit in _MM_PER_UNIT and screen:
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
    files, columns = run.inherited_files(physio, "physioevents.tsv.gz"), fields.get("Columns")
    if not files or not isinstance(columns, list) or not {"onset", "message"} <= set(columns):
        return typed_table([], MESSAGE_COLUMNS)
    table = read_packed(files[-1], {n: pl.Float64 if n == "onset" else pl.String for n in columns})
    table = table.drop_nulls(["onset", "message"])
    onsets = table["onset"].to_numpy()
    by_row = fields.get("OnsetSource") == MISSING
    time_ms = first_ms + onsets * 1000 / rate_hz if by_row else onsets * ms_per_unit
    texts = table["message"].str.strip_chars('"').to_list()
    return typed_table(list(zip(time_ms, texts, strict=True)), MESSAGE_COLUMNS)
