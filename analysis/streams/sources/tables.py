"""Streams in a table: CSV, xlsx or Parquet, with our column names, the user's, or GazeBase's."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from analysis.streams.rotations import tidied
from analysis.streams.sources.options import (
    OUR_COLUMNS,
    PIXEL_COLUMNS,
    TEXT_COLUMNS,
    ReadOptions,
    Recordings,
)
from analysis.streams.table_tracks import kinds_in, recordings_in, tracks_in
from analysis.streams.tracks import COLUMNS, GAZE_COLUMNS, POSITIONS, Track
from analysis.streams.utility import nearest_objects
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.user_table import UserTable, read_table

_GAZEBASE_NAME = re.compile(r"S_(\d)(\d{3})_S(\d)_(\w+)", re.IGNORECASE)
_GAZEBASE_COLUMNS = {"t_ms": "n", "gaze_x_deg": "x", "gaze_y_deg": "y"}


@dataclass(frozen=True)
class TableFile:
    """One of the user's tables."""

    theirs: pd.DataFrame
    """As it was saved."""
    names: dict[str, str]
    """Their name for each of our columns that is there."""
    ours: pd.DataFrame
    """With our names, in milliseconds, degrees and metres."""


def read_tracks(path: Path, options: ReadOptions, max_numbers: int) -> Recordings:
    """Read a table, or the first part of each recording if it holds over `max_numbers`."""
    table, source = read_file(path, options).ours, str(path)
    width = sum(len(COLUMNS[kind]) for kind in kinds_in(table.columns, source))
    share = max_numbers / (len(table) * width)
    if share < 1:
        kept = [rows[: int(len(rows) * share)] for _, _, rows, _ in recordings_in(table, source)]
        table = table.iloc[np.concatenate(kept)]
    tracks = tracks_in(table, source)
    if "gaze_object" not in table:
        return Recordings(tracks, shortened=share < 1)
    note = "What privatised gaze would hit is estimated from the nearest raw direction."
    return Recordings(_with_objects(tracks, table, source), [note], shortened=share < 1)


def read_file(path: Path, options: ReadOptions) -> TableFile:
    gazebase = _GAZEBASE_NAME.fullmatch(path.stem)
    wanted = {**(_GAZEBASE_COLUMNS if gazebase else {}), **options.columns}
    if path.suffix.lower() == ".parquet":
        theirs, names = _read_parquet(path, wanted)
    else:
        theirs, names = _read_text(path, wanted)
    if theirs.empty:
        raise InputError(f"{path}: it has no rows.")
    table = pd.DataFrame({ours: theirs[name] for ours, name in names.items()})
    if gazebase:
        lap, subject, session, task = gazebase.groups()
        defaults = {"subject": subject, "recording": f"round {lap} session {session} {task}"}
    else:
        defaults = {"subject": path.stem, "recording": str(path)}
    table = table.assign(**{name: text for name, text in defaults.items() if name not in table})
    table = _in_our_units(table, options, path)
    if "recording" not in names and (table.groupby("subject")["t_ms"].diff() < 0).any():
        raise InputError(
            f"{path}: its time runs backwards, so it holds several recordings. "
            "Name their columns as subject=... and recording=...",
            option="column",
        )
    return TableFile(theirs, names, table)


def _read_text(path: Path, wanted: Mapping[str, str]) -> tuple[pd.DataFrame, dict[str, str]]:
    texts = [wanted.get(name, name) for name in TEXT_COLUMNS]
    table = read_table(path, expect=[*wanted.values(), *OUR_COLUMNS], text_columns=texts)
    names = _names(table, wanted)
    numbers = {
        name: _validity(table, name) if ours == "gaze_valid" else table.numbers(name)
        for ours, name in names.items()
        if ours not in TEXT_COLUMNS
    }
    return table.text.assign(**numbers), names


def _validity(table: UserTable, name: str) -> pd.Series:
    is_words = table.text[name].str.fullmatch("[A-Za-z]+").any()
    return table.flags(name) if is_words else table.numbers(name)


def _read_parquet(path: Path, wanted: Mapping[str, str]) -> tuple[pd.DataFrame, dict[str, str]]:
    try:
        table = pd.read_parquet(path)
    except pa.ArrowException as error:
        raise InputError(f"{path}: it is no Parquet table ({error}). Export it again.") from None
    table = table.reset_index(drop=not any(table.index.names)).rename(columns=str)
    table.attrs.clear()  # They would pass into a copy, and may come from the raw streams.
    names = _names(UserTable(path, table[:0]), wanted)
    for ours, name in names.items():
        if ours not in TEXT_COLUMNS and not pd.api.types.is_numeric_dtype(table[name]):
            raise InputError(f"{path}: the column '{name}' must hold plain numbers. Convert it.")
    return table, names


def _names(table: UserTable, wanted: Mapping[str, str]) -> dict[str, str]:
    names = {ours: table.require(theirs) for ours, theirs in wanted.items()}
    found = {ours: table.find(ours) for ours in OUR_COLUMNS if ours not in names}
    # What the user mapped overrides a column of ours that means the same in another unit.
    rivals = [(["t_ms"], ["t_s"]), (GAZE_COLUMNS, PIXEL_COLUMNS)]
    for first, second in rivals:
        if second[0] in names or first[0] in names or found[first[0]]:
            found |= dict.fromkeys(first if second[0] in names else second)
    return {o: name for o, name in found.items() if name and name not in names.values()} | names


def _in_our_units(table: pd.DataFrame, options: ReadOptions, path: Path) -> pd.DataFrame:
    if "t_s" in table:
        table["t_ms"] = table["t_s"].astype(float) * 1000
    if "t_ms" not in table:
        raise InputError(f"{path}: it has no time. Name it as t_ms=... or t_s=...", option="column")
    if any(name in table for name in PIXEL_COLUMNS):
        if options.screen is None or not all(name in table for name in PIXEL_COLUMNS):
            raise InputError(
                f"{path}: gaze in pixels needs both axes, and the screen.", option="rig"
            )
        degrees = options.screen.to_deg(*table[PIXEL_COLUMNS].astype(float).to_numpy().T)
        table = table.assign(**dict(zip(GAZE_COLUMNS, degrees, strict=True)))
    if "gaze_valid" in table:
        valid = table["gaze_valid"].astype(float) > 0
        table = table.assign(**{n: table[n].where(valid) for n in GAZE_COLUMNS if n in table})
    if options.centimetres:
        table = table.assign(**{n: table[n] / 100 for n in POSITIONS if n in table})
    return table


def _with_objects(tracks: list[Track], table: pd.DataFrame, source: str) -> list[Track]:
    objects = pd.factorize(table["gaze_object"])[0]
    rows = {(who, name): rows for who, name, rows, _ in recordings_in(table, source)}
    bodies = [track for track in tracks if track.kind == "body"]
    heads = {t.key: tidied(t.values[:, :1])[:, 0, 3:] for t in bodies if "head_qw" in table}

    def labelled(track: Track) -> Track:
        hit, head = objects[rows[track.key]], heads.get(track.key)
        return replace(track, area_at=nearest_objects(track.t_s, track.values, hit, head))

    return [labelled(track) if track.kind == "gaze" else track for track in tracks]
