"""Reading the user's tables, datasets and replays as tracks."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from analysis.dataset.layout import BOX, Layout
from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.sharing import without_excluded
from analysis.dataset.store import load_dataset
from analysis.dataset.tables import Dataset
from analysis.importing.columns import ColumnMap, Units
from analysis.io.recording import EYES
from analysis.streams.audit.utility import nearest_objects
from analysis.streams.beat_saber import read_replay, stored_score, track_of
from analysis.streams.frames import cleaned
from analysis.streams.tracks import (
    BODY_COLUMNS,
    COLUMNS,
    GAZE_COLUMNS,
    POSITIONS,
    Track,
    kinds_in,
    recordings_in,
    tracks_in,
)
from stimuli_tools.areas import contains
from stimuli_tools.catalogue import Area
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import PACKAGE_FILE
from stimuli_tools.common.settings import suggest
from stimuli_tools.common.user_table import UserTable, read_table
from stimuli_tools.common.workers import Workers
from stimuli_tools.geometry import Screen

PIXEL_COLUMNS = ["gaze_x_px", "gaze_y_px"]
TEXT_COLUMNS = ["subject", "recording", "gaze_object"]
STREAM_COLUMNS = [*TEXT_COLUMNS, "t_ms", "t_s", "gaze_valid", *GAZE_COLUMNS, *PIXEL_COLUMNS]
STREAM_COLUMNS += BODY_COLUMNS
_IMPORT_NAMES = {
    "subject": "participant",
    "recording": "trial",
    "t_ms": "time_ms",
    "gaze_x_px": "x_px",
    "gaze_y_px": "y_px",
}
"""What `gazelab import` calls these columns."""
_UNIT_PAIRS = [("t_ms", "t_s"), *zip(GAZE_COLUMNS, PIXEL_COLUMNS, strict=True)]
_IN_ANOTHER_UNIT = dict(_UNIT_PAIRS) | {second: first for first, second in _UNIT_PAIRS}
MAX_NUMBERS = 40_000_000
"""An audit reads this many at most: 20 million frames of gaze, or 1.9 million of poses."""
MAX_FILES = 10_000
_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".bsor")
_GAZEBASE_NAME = re.compile(r"S_(\d)(\d{3})_S(\d)_(\w+)", re.IGNORECASE)
_GAZEBASE_COLUMNS = {"t_ms": "n", "gaze_x_deg": "x", "gaze_y_deg": "y"}
_AREA_SAMPLES = 250
"""How many samples of a trial its area-of-interest accuracy rests on."""
Screens = dict[tuple[str, int], Screen]
"""The screen of each of one participant's trials, by task and number."""


@dataclass(frozen=True)
class ReadOptions:
    """How to understand tables. Columns and units are given as for `gazelab import`."""

    columns: ColumnMap = field(default_factory=ColumnMap)
    units: Units = field(default_factory=Units)
    screen: Screen | None = None
    centimetres: bool = False

    @classmethod
    def parse(
        cls, columns: Iterable[str], units: Iterable[str], screen: Screen | None, centimetres: bool
    ) -> "ReadOptions":
        """Read columns as ``ours=theirs``, and units as ``time=UNIT``."""
        pairs = tuple(pair for argument in columns for pair in _column_pairs(argument))
        if len({theirs for _, theirs in pairs}) < len(pairs):
            raise InputError(
                "One of your columns is named twice. Map each only once.", option="column"
            )
        parsed = Units.parse(units)
        if parsed != Units(time=parsed.time):
            raise InputError(
                "Streams take only the unit of time. Leave the others out.", option="unit"
            )
        return cls(ColumnMap(pairs), parsed, screen, centimetres)

    @property
    def ms_per_time_unit(self) -> float:
        return self.units.ms_per_unit("time_ms")


@dataclass
class Recordings:
    """The tracks of some files."""

    tracks: list[Track] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    simulated: bool = False
    shortened: bool = False
    """Only a part of the frames was read."""


def _column_pairs(argument: str) -> list[tuple[str, str]]:
    """The pairs of one argument. ``head_p*=hmd_pos_*`` maps every column that starts so."""
    ours, _, theirs = (side.strip() for side in argument.partition("="))
    stem, is_group = ours.casefold().removesuffix("*"), ours.endswith("*")
    if not theirs or is_group != ("*" in theirs):
        raise InputError(
            f"{argument}: write ours=theirs, with a * in both or in neither.", option="column"
        )
    if is_group:
        names = [name for name in STREAM_COLUMNS if name.startswith(stem)]
    else:
        names = [name for name in STREAM_COLUMNS if stem in (name, _IMPORT_NAMES.get(name))]
    if not names:
        remedy = suggest(ours, STREAM_COLUMNS)
        raise InputError(f"{argument}: streams have no column '{ours}'. {remedy}", option="column")
    if is_group:
        return [(name, theirs.replace("*", name.removeprefix(stem))) for name in names]
    return [(names[0], theirs)]


def is_dataset(path: Path) -> bool:
    return (path / PACKAGE_FILE).is_file() or (path / "data" / PACKAGE_FILE).is_file()


def expand(paths: Sequence[Path]) -> list[Path]:
    """Replace each folder that is no dataset by the tables and replays in it."""
    found: list[Path] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Check the path.")
        if path.is_file() or is_dataset(path):
            found.append(path)
            continue
        inside = [p for p in path.iterdir() if p.suffix.lower() in _SUFFIXES and p.name[0] != "."]
        if not inside:
            raise InputError(
                f"{path}: it holds no dataset, table or replay. A study needs `gazelab export`."
            )
        found += sorted(inside)
    if len(found) > MAX_FILES:
        raise InputError(f"These are {len(found):,} files. Give {MAX_FILES:,} at most.")
    return list({path.resolve(): path for path in found}.values())


def read_all(paths: Sequence[Path], options: ReadOptions, workers: Workers) -> Recordings:
    files, whole = expand(paths), Recordings()
    read = partial(_read, options, MAX_NUMBERS // len(files))
    for part in workers.map(read, files, "Reading"):
        whole.tracks += part.tracks
        whole.notes += [note for note in part.notes if note not in whole.notes]
        whole.simulated |= part.simulated
        whole.shortened |= part.shortened
    if not whole.tracks:
        raise InputError(f"{files[0]}: nothing in it is tracked. Check the columns' meaning.")
    counts = Counter((track.kind, *track.key) for track in whole.tracks)
    [((_, subject, recording), count)] = counts.most_common(1)
    if count > 1:
        raise InputError(
            f"Recording {recording} of subject {subject} is in {count} of the files. "
            "Give it once, or give different recordings different names."
        )
    return whole


def _read(options: ReadOptions, max_numbers: int, path: Path) -> Recordings:
    if path.is_dir():
        return read_dataset_tracks(load_dataset(path), max_numbers)
    if path.suffix.lower() == ".bsor":
        return _read_replay_tracks(path, max_numbers)
    return _read_table_tracks(path, options, max_numbers)


@dataclass(frozen=True)
class TableFile:
    """One of the user's tables."""

    theirs: pd.DataFrame
    """As it was saved."""
    names: dict[str, str]
    """Their name for each of our columns that is there."""
    ours: pd.DataFrame
    """With our names, in milliseconds, degrees and metres."""


def _read_table_tracks(path: Path, options: ReadOptions, max_numbers: int) -> Recordings:
    """Read a table, or the first part of each recording if it holds over `max_numbers`."""
    table, source = read_table_file(path, options).ours, str(path)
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


def read_table_file(path: Path, options: ReadOptions) -> TableFile:
    gazebase = _GAZEBASE_NAME.fullmatch(path.stem)
    columns = options.columns
    if gazebase:
        columns = ColumnMap(tuple((_GAZEBASE_COLUMNS | dict(columns.pairs)).items()))
    if path.suffix.lower() == ".parquet":
        theirs, names = _read_parquet(path, columns)
    else:
        theirs, names = _read_text(path, columns)
    if theirs.empty:
        raise InputError(f"{path}: it has no rows.")
    table = pd.DataFrame({ours: theirs[name] for ours, name in names.items()})
    if gazebase:
        round_number, subject, session, task = gazebase.groups()
        defaults = {
            "subject": subject,
            "recording": f"round {round_number} session {session} {task}",
        }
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


def _read_text(path: Path, columns: ColumnMap) -> tuple[pd.DataFrame, dict[str, str]]:
    expected = columns.spellings(*STREAM_COLUMNS, *_IMPORT_NAMES.values())
    texts = columns.spellings(*TEXT_COLUMNS, "participant")
    table = read_table(path, expect=expected, text_columns=texts)
    names = _names(table, columns)
    numbers = {
        name: _validity(table, name) if ours == "gaze_valid" else table.numbers(name)
        for ours, name in names.items()
        if ours not in TEXT_COLUMNS
    }
    return table.text.assign(**numbers), names


def _validity(table: UserTable, name: str) -> pd.Series:
    is_words = table.text[name].str.fullmatch("[A-Za-z]+").any()
    return table.flags(name) if is_words else table.numbers(name)


def _read_parquet(path: Path, columns: ColumnMap) -> tuple[pd.DataFrame, dict[str, str]]:
    try:
        table = pd.read_parquet(path)
    except pa.ArrowException as error:
        raise InputError(f"{path}: it is no Parquet table ({error}). Export it again.") from None
    table = table.reset_index(drop=not any(table.index.names)).rename(columns=str)
    table.attrs.clear()  # They would pass into a copy, and may come from the raw streams.
    names = _names(UserTable(path, table[:0]), columns)
    for ours, name in names.items():
        if ours not in TEXT_COLUMNS and not pd.api.types.is_numeric_dtype(table[name]):
            raise InputError(f"{path}: the column '{name}' must hold plain numbers. Convert it.")
    return table, names


def _names(table: UserTable, columns: ColumnMap) -> dict[str, str]:
    """The table's name for each stream column that it has.

    What the user mapped comes first, then the streams' own names, and last those that `gazelab
    import` knows. A trial is a recording only if the user says so, since its number need not stand
    for one stimulus.
    """
    given = {ours: table.require(theirs) for ours, theirs in columns.pairs}
    by_own_name = {ours: table.find(ours) for ours in STREAM_COLUMNS}
    as_imported = {ours: columns.find(table, name) for ours, name in _IMPORT_NAMES.items()}
    del as_imported["recording"]
    names: dict[str, str] = {}
    for candidates in (given, by_own_name, as_imported):
        for ours, theirs in candidates.items():
            is_settled = ours in names or _IN_ANOTHER_UNIT.get(ours) in names
            if theirs and not is_settled and theirs not in names.values():
                names[ours] = theirs
    return names


def _in_our_units(table: pd.DataFrame, options: ReadOptions, path: Path) -> pd.DataFrame:
    if "t_s" in table:
        table["t_ms"] = table["t_s"].astype(float) * 1000
    elif "t_ms" in table:
        table["t_ms"] = table["t_ms"].astype(float) * options.ms_per_time_unit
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
    heads = {t.key: cleaned(t.values[:, :1])[:, 0, 3:] for t in bodies if "head_qw" in table}

    def labelled(track: Track) -> Track:
        hit, head = objects[rows[track.key]], heads.get(track.key)
        return replace(track, area_at=nearest_objects(track.t_s, track.values, hit, head))

    return [labelled(track) if track.kind == "gaze" else track for track in tracks]


def _read_replay_tracks(path: Path, max_numbers: int) -> Recordings:
    replay = read_replay(path)
    track = track_of(replay, path, max_numbers // 21)
    found = Recordings([track], shortened=len(track.t_s) < len(replay.frames))
    if track.score_of and not found.shortened:
        share = track.score_of(track.values) / max(stored_score(replay), 1)
        if abs(share - 1) > 0.05:
            found.notes.append(
                f"{path.name}: its untouched motion rescores to {share:.0%} of its stored cuts, so "
                "its score is a poor guide. Its notes may lie off the standard grid."
            )
    return found


class TrialGaze(NamedTuple):
    """The better tracked eye of one trial."""

    key: tuple[str, int]
    rows: np.ndarray
    eye: str
    gaze_deg: np.ndarray


def screens_by_participant(dataset: Dataset) -> dict[str, Screens]:
    """Check that the dataset has what streams need. Returns the screens of those with samples."""
    if not dataset.sample_files:
        raise InputError(
            f"{dataset.folder}: it holds no samples of an included participant, and streams are "
            "samples. Import the ASC or EDF recordings."
        )
    screens: dict[str, Screens] = {participant: {} for participant in dataset.sample_files}
    keys = dataset.trials[TRIAL_KEY].itertuples(index=False)
    for (participant, task, trial), screen in zip(keys, dataset.screens(), strict=True):
        if screen is None:
            raise InputError(
                f"{dataset.folder}: its screen's size is unknown, and streams are in degrees. "
                "Import it again, and give the rig.toml of its lab."
            )
        if participant in screens:
            screens[participant][task, trial] = screen
    return screens


def trials_in(samples: pd.DataFrame, screens: Screens) -> Iterator[TrialGaze]:
    """Yield the trials that `screens` names, in the order in which they were recorded."""
    pixels = {
        eye: samples[[f"{eye}_x_px", f"{eye}_y_px"]].to_numpy()
        for eye in EYES
        if f"{eye}_x_px" in samples
    }
    groups = samples.groupby(["task", "trial"], observed=True, sort=False).indices if pixels else {}
    for key, rows in sorted(groups.items(), key=lambda group: group[1][0]):
        if key in screens:
            eye = max(pixels, key=lambda eye: np.isfinite(pixels[eye][rows, 0]).sum())
            gaze_deg = np.stack(screens[key].to_deg(*pixels[eye][rows].astype(float).T), axis=-1)
            yield TrialGaze(key, rows, eye, gaze_deg[:, None])


def read_dataset_tracks(dataset: Dataset, max_numbers: int) -> Recordings:
    """Make each trial a recording. Past `max_numbers`, take trials spread over each session."""
    dataset, _ = without_excluded(dataset)
    found, areas = Recordings(simulated=dataset.info.simulated), _areas_by_trial(dataset)
    for participant, screens in screens_by_participant(dataset).items():
        samples = cast(pd.DataFrame, dataset.samples(participant))
        stride = max(1, int(np.ceil(2 * len(samples) * len(dataset.sample_files) / max_numbers)))
        found.shortened |= stride > 1
        t_s = samples["tracker_ms"].to_numpy() / 1000
        viewing = (samples["phase"] == "stimulus").to_numpy()
        for number, trial in enumerate(trials_in(samples, screens)):
            if number % stride:
                continue
            shown, rows = areas.get((participant, *trial.key), []), viewing[trial.rows]
            finder = (
                _area_finder(shown, np.flatnonzero(rows), screens[trial.key]) if areas else None
            )
            track = Track(participant, str(number + 1), t_s[trial.rows], trial.gaze_deg, finder)
            found.tracks.append(track)
    return found


def _areas_by_trial(dataset: Dataset) -> dict[tuple, list[Area]]:
    """The images of each trial's first measured phase, and then the areas, which lie on top."""
    layout, of_scene = Layout(dataset.tables), {}
    scenes = layout.scene_of(np.arange(len(dataset.trials)), 0)
    for scene in np.unique(scenes):
        boxes = layout.placed(scene)[BOX].to_dict("records")
        outlines = sorted(
            layout.outlines(scene), key=lambda a: a.width_px * a.height_px, reverse=True
        )
        of_scene[scene] = [Area(name="", **box) for box in boxes] + outlines
    keys = dataset.trials[TRIAL_KEY].itertuples(index=False, name=None)
    return {
        key: of_scene[scene] for key, scene in zip(keys, scenes, strict=True) if of_scene[scene]
    }


def _area_finder(areas: list[Area], rows: np.ndarray, screen: Screen) -> Callable:
    rows = rows[:: len(rows) // _AREA_SAMPLES + 1] if areas else rows[:0]

    def area_at(gaze: np.ndarray) -> np.ndarray:
        x_px, y_px = screen.to_px(*gaze[rows, 0].T)
        found = np.where(np.isnan(x_px), np.nan, -1)
        for number, area in enumerate(areas):
            found[contains(area, x_px, y_px)] = number
        return found

    return area_at
