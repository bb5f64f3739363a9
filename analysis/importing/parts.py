"""What each input file adds to a dataset, and how these parts become one set of tables."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel

from analysis.dataset.schema import EVENT_TABLES, TRIAL_KEY, screen_columns
from analysis.dataset.tables import Dataset, DatasetInfo
from analysis.dataset.tidy import write_samples
from analysis.importing.keys import SOURCE_KEY, number_trials
from analysis.importing.settings import ReadSettings
from analysis.importing.variables import COMBINING_COLUMNS, stack, with_columns
from analysis.importing.words import with_numbered_words
from stimuli_tools.common.cache import Cache, fill
from stimuli_tools.common.errors import InputError, Note, some
from stimuli_tools.common.workers import Workers
from stimuli_tools.geometry import Screen

_SIZE_COLUMNS = ("screen_width_px", "screen_height_px")
_TASK = ["participant", "task"]


class PartInfo(BaseModel):
    """What a part's tables do not say."""

    path: Path
    kind: Literal["fixations", "saccades", "samples", "recording", "session"]
    """The first three are tables; a session is a recording that gazelab made."""
    columns_seen: list[str] = []
    samples_of: list[str] = []
    """The participants who have samples, in the order of their files."""
    has_own_events: bool = False
    """Whether its samples came with their software's events."""
    program: str | None = None
    """For an export whose samples and fixations come in files of their own: what wrote it."""
    options_used: list[str] = []
    decimals: dict[str, list[str]] = {}
    """By column, how its trials spell decimals. Beside other files', they may prove to be codes."""
    gaze_bounds: tuple[float, ...] | None = None
    """The screen in the coordinates of its messages."""
    screen: Screen | None = None
    resolution_px: tuple[int, int] | None = None
    equipment: dict[str, str] = {}
    simulated: bool = False
    notes: list[str] = []
    sha256: str = ""
    joined: list[tuple[Path, str]] = []
    """The path and hash of each file, where several small tables were read as one."""

    @property
    def files(self) -> list["PartInfo"]:
        """One for each file. The ``trial_source`` of a part's trials is a place among these."""
        singles = ({"path": path, "sha256": sha256, "joined": []} for path, sha256 in self.joined)
        return [self.model_copy(update=single) for single in singles] or [self]


@dataclass
class Part:
    """Tables in the dataset's schema, whose trial numbers hold within this part only."""

    info: PartInfo
    tables: dict[str, pd.DataFrame]
    folder: Path = field(default_factory=Path)

    def samples_file(self, participant: str) -> Path:
        return self.folder / f"{self.info.samples_of.index(participant)}.samples"

    def save(self) -> None:
        for name, table in self.tables.items():
            table.to_parquet(self.folder / f"{name}.parquet", index=False)
        (self.folder / "part.json").write_text(self.info.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Part":
        info = PartInfo.model_validate_json((folder / "part.json").read_bytes())
        tables = {path.stem: pd.read_parquet(path) for path in sorted(folder.glob("*.parquet"))}
        return cls(info, tables, folder)


def files_of(parts: Iterable[Part]) -> list[PartInfo]:
    """One for each input file. A trial's ``trial_source`` is a place among these."""
    return [info for part in parts for info in part.info.files]


@dataclass(frozen=True)
class SamplePiece:
    """A part's samples of one participant."""

    file: Path
    numbers: dict[tuple[str, int], int]
    """The final number of each task and trial that is kept."""
    is_final: bool


def assemble(
    parts: list[Part], settings: ReadSettings, cache: Cache, workers: Workers, note: Note
) -> tuple[Dataset, pd.DataFrame]:
    """Join the parts. Their trials keep the working columns, which the user's sheets need.

    Also returns the areas that each trial's samples or fixations name.
    """
    tables, pieces = _combine(parts, note)
    _start_trials_at_zero(tables, parts, note)
    tables |= with_numbered_words(tables["fixations"], tables["named_areas"], note)
    tables["trials"] = _with_screens(tables["trials"], parts, settings)
    people = tables["trials"]["participant"].unique()
    tables["participants"] = pd.DataFrame({"participant": people, "source": "imported"})
    gather = partial(_gather_samples, cache=cache)
    if all(len(own) == 1 and own[0].is_final for own in pieces.values()):
        workers = Workers()
    files = workers.map(gather, pieces.items(), "Joining recordings")
    info = _describe(parts, settings, note)
    dataset = Dataset.from_tables(info, tables, dict(zip(pieces, files, strict=True)))
    columns = [*TRIAL_KEY, "aoi", "is_complete", "is_unsure", "word_number", "word"]
    named = tables["named_areas"].reindex(columns=columns)
    return dataset, named.astype({"participant": "str", "task": "str"}).drop_duplicates()


def _combine(
    parts: list[Part], note: Note
) -> tuple[dict[str, pd.DataFrame], dict[str, list[SamplePiece]]]:
    """Return the tables, and the pieces of each participant's samples."""
    own_trials, n_files = [], 0
    for place, part in enumerate(parts):
        own = part.tables["trials"]
        source = n_files + own.get("trial_source", 0)
        own_trials.append(own.assign(_part=place, _kind=part.info.kind, trial_source=source))
        n_files += len(part.info.files)
    trials = stack(own_trials)
    _refuse_double_sources(trials, parts)
    is_table = trials["_kind"].isin(["fixations", "saccades", "samples"])
    numbers = [
        _numbers_of_tables(trials[is_table]),
        _numbers_of_recordings(trials[trials["_kind"] == "recording"]),
        _numbers_of_sessions(trials[trials["_kind"] == "session"]),
    ]
    trials = trials.assign(_number=pd.concat(numbers)).dropna(subset="_number")
    trials["_number"] = trials["_number"].astype("int64")

    # All of a participant's events have one source: their reports, or else their samples.
    is_report = trials["_kind"].isin(["fixations", "saccades"])
    has_reports = is_report.groupby(trials["participant"]).transform("any")
    giving = trials[is_report | ~has_reports]
    tables = {name: _renumbered_rows(name, parts, giving) for name in EVENT_TABLES.values()}
    for name in ("phases", "messages", "named_areas"):
        tables[name] = _renumbered_rows(name, parts, trials)
    if (trials["_kind"][has_reports] == "samples").any():
        note(
            "Where reports of events come with a report of samples, the events are those reports' "
            "alone. For both fixations and saccades, give both reports, or neither."
        )
    tables["calibrations"] = _calibrations(parts)
    tables["trials"] = _one_row_each(trials.assign(trial=trials["_number"]), parts, note)
    return tables, _sample_pieces(parts, trials)


def _gather_samples(piece: tuple[str, list[SamplePiece]], cache: Cache) -> Path:
    """Return one file of a participant's samples, with the final trial numbers."""
    participant, pieces = piece
    if len(pieces) == 1 and pieces[0].is_final:
        return pieces[0].file

    def write(folder: Path) -> None:
        samples = pd.concat(map(_renumbered, pieces), ignore_index=True)
        texts = samples.select_dtypes(["str", "object"]).columns
        write_samples(samples.astype(dict.fromkeys(texts, "category")), folder / "samples.parquet")

    folder = cache.of_participant(participant, "import")
    fill(folder, [(piece, piece.file.stat().st_mtime_ns) for piece in pieces], write)
    return folder / "samples.parquet"


def _renumbered(piece: SamplePiece) -> pd.DataFrame:
    samples = pd.read_parquet(piece.file)
    numbers = pd.Series(piece.numbers).reindex(pd.MultiIndex.from_frame(samples[["task", "trial"]]))
    samples["trial"] = numbers.to_numpy()
    return samples.dropna(subset="trial").astype({"trial": "int32"})


def _refuse_double_sources(trials: pd.DataFrame, parts: list[Part]) -> None:
    """Refuse files that would count a participant's gaze twice."""
    family = trials["_kind"].replace(["fixations", "saccades", "samples"], "table")
    mixed = family != family.groupby(trials["participant"]).transform("first")
    twice = trials.duplicated([*SOURCE_KEY, "_kind"]) & (family == "table")
    for faulty, key, remedy in (
        (mixed, ["participant"], "Import either the recording or the tables made from it."),
        (
            twice,
            [*SOURCE_KEY, "_kind"],
            "Leave one out, or tell them apart with --column task=NAME.",
        ),
    ):
        if faulty.any():
            row = trials[faulty].iloc[0]
            first = trials[(trials[key] == row[key]).all(axis=1)].iloc[0]
            one, other = (files_of(parts)[each["trial_source"]].path for each in (first, row))
            raise InputError(
                f"{one} and {other} both hold trials of participant '{row['participant']}'. "
                + remedy
            )


def _numbers_of_tables(trials: pd.DataFrame) -> pd.Series:
    """Reports of fixations, saccades and samples describe the same trials."""
    distinct = trials.drop_duplicates(SOURCE_KEY)
    return (
        number_trials(distinct)
        .reindex(trials.index)
        .groupby([trials[name] for name in SOURCE_KEY])
        .transform("first")
    )


def _numbers_of_recordings(trials: pd.DataFrame) -> pd.Series:
    """A participant's further recordings count on, unless the user's own numbers differ anyway."""
    highest = trials.groupby([*_TASK, "_part"])["trial"].max()
    earlier = (highest.groupby(_TASK).cumsum() - highest).rename("earlier")
    clash = trials.duplicated(TRIAL_KEY).groupby([trials[name] for name in _TASK]).transform("any")
    return trials["trial"] + trials.join(earlier, on=[*_TASK, "_part"])["earlier"] * clash


def _numbers_of_sessions(trials: pd.DataFrame) -> pd.Series:
    """Of a trial that was shown again after an interruption, the last showing counts."""
    ordered = trials.sort_values("trial_showing", kind="stable")
    return ordered.drop_duplicates(TRIAL_KEY, keep="last")["trial"]


def _renumbered_rows(name: str, parts: list[Part], trials: pd.DataFrame) -> pd.DataFrame:
    events = stack(
        part.tables[name].assign(_part=place)
        for place, part in enumerate(parts)
        if name in part.tables
    )
    if events.empty:
        return events
    events = events.merge(trials[[*TRIAL_KEY, *COMBINING_COLUMNS]], on=[*TRIAL_KEY, "_part"])
    return events.assign(trial=events["_number"]).drop(columns=COMBINING_COLUMNS)


def _calibrations(parts: list[Part]) -> pd.DataFrame:
    """Count each participant's validations on through their recordings."""
    table = stack(
        part.tables["calibrations"].assign(_part=place)
        for place, part in enumerate(parts)
        if "calibrations" in part.tables
    )
    if table.empty:
        return table
    order = table.groupby(["participant", "_part", "validation"]).ngroup()
    table["validation"] = order.groupby(table["participant"]).rank("dense")
    return table.drop(columns="_part")


def _one_row_each(trials: pd.DataFrame, parts: list[Part], note: Note) -> pd.DataFrame:
    """Merge what several reports say of one trial."""
    if trials.duplicated(TRIAL_KEY).any():
        _compare_reports(trials, parts, note)
    merged = trials.drop(columns=COMBINING_COLUMNS).groupby(TRIAL_KEY, sort=False).first()
    return merged.reset_index()


def _compare_reports(trials: pd.DataFrame, parts: list[Part], note: Note) -> None:
    by_trial = trials.groupby(TRIAL_KEY)
    names = trials.columns.difference(
        [*TRIAL_KEY, "_part", "_kind", "trial_source", "recording", "stimulus_duration_ms"]
    )
    if differing := [name for name in names if (by_trial[name].nunique() > 1).any()]:
        rows = trials[by_trial[differing[0]].transform("nunique") > 1]
        first = rows.iloc[0]
        both = rows[(rows[TRIAL_KEY] == first[TRIAL_KEY]).all(axis=1)]
        files = files_of(parts)
        raise InputError(
            f"{some(files[place].path for place in both['trial_source'])} disagree on "
            f"'{differing[0]}' in trial {first['trial_id']} of '{first['participant']}' "
            f"({some(both[differing[0]])}). Export them from one viewing session, with TRIAL_INDEX."
        )
    n_kinds = trials.groupby("participant")["_kind"].transform("nunique")
    lone = trials[by_trial["_kind"].transform("size") < n_kinds].drop_duplicates(TRIAL_KEY)
    if len(lone):
        shown = [f"{row.participant} trial {row.trial_id}" for row in lone.itertuples()]
        note(f"Some trials are missing from one of their participant's reports: {some(shown)}.")


def _sample_pieces(parts: list[Part], trials: pd.DataFrame) -> dict[str, list[SamplePiece]]:
    pieces: dict[str, list[SamplePiece]] = {}
    for (place, participant), own in trials.groupby(["_part", "participant"], sort=False):
        part = parts[place]
        if participant in part.info.samples_of:
            numbers = {
                (task, old): new for task, old, new in own[["task", "trial", "_number"]].to_numpy()
            }
            n_trials = (part.tables["trials"]["participant"] == participant).sum()
            is_final = len(own) == n_trials and (own["trial"] == own["_number"]).all()
            piece = SamplePiece(part.samples_file(participant), numbers, bool(is_final))
            pieces.setdefault(participant, []).append(piece)
    return pieces


def _start_trials_at_zero(tables: dict[str, pd.DataFrame], parts: list[Part], note: Note) -> None:
    """Where a table's clock runs on through the session, count from each trial's first event."""
    if not all(part.info.kind in ("fixations", "saccades") for part in parts):
        return
    names = [name for name in ("fixations", "saccades") if "start_ms" in tables[name]]
    if not names or "tracker_onset_ms" in tables["trials"]:
        return
    events = pd.concat(tables[name][[*TRIAL_KEY, "start_ms"]] for name in names)
    spans = events.groupby(TRIAL_KEY)["start_ms"].agg(["min", "max"]).sort_values("min")
    pauses_ms = (spans["min"] - spans["max"].groupby(["participant", "task"]).shift()).dropna()
    if len(pauses_ms) < 2 or (pauses_ms <= 0).any() or (spans["min"] == spans["max"]).all():
        return
    onsets_ms = spans["min"].rename("tracker_onset_ms")
    tables["trials"] = tables["trials"].join(onsets_ms, on=TRIAL_KEY)
    for name in (name for name in (*names, "blinks") if len(tables[name])):
        table = tables[name]
        onset_ms = table.join(onsets_ms, on=TRIAL_KEY)["tracker_onset_ms"]
        tables[name] = table.assign(
            tracker_start_ms=table["start_ms"], start_ms=table["start_ms"] - onset_ms
        )
    note(
        "The table's times run on from trial to trial, so the onset of each trial was taken to be "
        "the start of its first event. The times as given are in tracker_start_ms."
    )


def _describe(parts: list[Part], settings: ReadSettings, note: Note) -> DatasetInfo:
    infos = files_of(parts)
    equipment: dict[str, dict[str, None]] = {}
    for name, value in (fact for info in infos for fact in info.equipment.items()):
        equipment.setdefault(name, {})[value] = None
    detected = any(info.samples_of for info in infos) and not any(
        info.kind == "fixations" or info.has_own_events for info in infos
    )
    resolutions = {info.resolution_px for info in infos if info.resolution_px}
    if len(resolutions) > 1:
        note("The recordings differ in their resolution, so measures in pixels do not compare.")
    return DatasetInfo(
        title=infos[0].path.name + (f" and {len(infos) - 1} more" if len(infos) > 1 else ""),
        simulated=infos[0].simulated,
        screen=settings.screen or _agreed(info.screen for info in infos),
        resolution_px=settings.resolution_px or _agreed(resolutions),
        scale=settings.scale,
        equipment={name: "; ".join(values) for name, values in equipment.items()},
        provenance={
            "inputs": [{"file": info.path.name, "sha256": info.sha256} for info in infos],
            "columns": [f"{ours}={theirs}" for ours, theirs in settings.columns.pairs],
            "units": {name: unit for name, unit in vars(settings.units).items() if unit},
            "rows": [f"{column}={value}" for column, value in settings.rows],
            "origin": settings.origin,
            "lost": settings.lost,
            "start_message": settings.start_message,
            "end_message": settings.end_message,
            "events": settings.events.model_dump() if detected else {"detector": "tracker"},
        },
    )


def _with_screens(trials: pd.DataFrame, parts: list[Part], settings: ReadSettings) -> pd.DataFrame:
    """Where the files describe screens that differ, each trial has that of its file."""
    screens = []
    for info in files_of(parts):
        size_px = dict(zip(_SIZE_COLUMNS, info.resolution_px or (), strict=False))
        screens.append(screen_columns(info.screen) if info.screen else size_px)
    if settings.screen or all(screen == screens[0] for screen in screens):
        return trials
    return with_columns(
        trials, pd.DataFrame(screens).iloc[trials["trial_source"]].set_index(trials.index)
    )


def _agreed(values: Iterable[Any]) -> Any:
    """The one value that all have, or None."""
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None
