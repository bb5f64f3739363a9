"""The parts of several files as one set of tables, in which each trial has one number."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from analysis.dataset.schema import EVENT_TABLES, TRIAL_KEY
from analysis.dataset.tidy import write_samples
from analysis.importing.part import Part
from analysis.importing.row_trials import SOURCE_KEY, number_trials
from analysis.importing.variables import COMBINING_COLUMNS, stack
from stimuli_tools.common.cache import Cache, fill
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.notes import Note, some

_TASK = ["participant", "task"]


@dataclass(frozen=True)
class SamplePiece:
    """A part's samples of one participant."""

    file: Path
    numbers: dict[tuple[str, int], int]
    """The final number of each task and trial that is kept."""
    is_final: bool


def combine(
    parts: list[Part], note: Note
) -> tuple[dict[str, pd.DataFrame], dict[str, list[SamplePiece]]]:
    """Return the tables, and the pieces of each participant's samples."""
    trials = stack(
        part.tables["trials"].assign(_part=place, _kind=part.info.kind, trial_source=place)
        for place, part in enumerate(parts)
    )
    _refuse_double_sources(trials, parts)
    is_table = trials["_kind"].isin(["fixations", "saccades", "samples"])
    numbers = [
        _numbers_of_tables(trials[is_table]),
        _numbers_of_recordings(trials[trials["_kind"] == "recording"]),
        _numbers_of_sessions(trials[trials["_kind"] == "session"]),
    ]
    trials = trials.assign(_number=pd.concat(numbers)).dropna(subset="_number")
    trials["_number"] = trials["_number"].astype("int64")

    tables = {
        name: _events(name, parts, trials)
        for name in (*EVENT_TABLES.values(), "messages", "named_areas")
    }
    tables["calibrations"] = _calibrations(parts)
    tables["trials"] = _one_row_each(trials.assign(trial=trials["_number"]), parts, note)
    return tables, _sample_pieces(parts, trials)


def gather_samples(piece: tuple[str, list[SamplePiece]], cache: Cache) -> Path:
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
            raise InputError(
                f"{parts[first['_part']].info.path} and {parts[row['_part']].info.path} both hold "
                f"trials of participant '{row['participant']}'. {remedy}"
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


def _events(name: str, parts: list[Part], trials: pd.DataFrame) -> pd.DataFrame:
    events = stack(
        part.tables[name].assign(_part=place)
        for place, part in enumerate(parts)
        if name in part.tables
    )
    if events.empty:
        return events
    events = events.merge(trials[[*TRIAL_KEY, *COMBINING_COLUMNS]], on=[*TRIAL_KEY, "_part"])
    # Events that a report lists take the place of those detected in a sample report.
    reported = events.loc[events["_kind"] != "samples", "participant"].unique()
    events = events[(events["_kind"] != "samples") | ~events["participant"].isin(reported)]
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
        raise InputError(
            f"{some(parts[place].info.path for place in both['_part'])} disagree on "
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
