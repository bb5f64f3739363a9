"""What an imported dataset keeps when it is imported again: its corrections and its withdrawals.

An import numbers the trials anew, so each excluded trial is recognised by what was recorded in it.
"""

import hashlib
import re
from collections.abc import Collection
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from analysis.dataset.exclusions import (
    ABSENT,
    EXCLUDED_FILE,
    GAZE_FILE,
    Exclusion,
    read_exclusions,
    write_exclusions,
)
from analysis.dataset.schema import TABLES, TRIAL_KEY
from analysis.dataset.store import read_stored, save_dataset
from analysis.dataset.tables import Dataset
from stimuli_tools.common.cache import Cache
from stimuli_tools.common.errors import InputError, warn, without_warnings

_WITHDRAWN = "withdrawn"
_VERB_OF_FILE = {EXCLUDED_FILE: "excluded", GAZE_FILE: "corrected"}
_IDENTIFIERS = [
    "recording",
    "trial_id",
    "stimulus",
    "tracker_onset_ms",
    "stimulus_duration_ms",
    "gaze",
]
"""The cells of an exclusion by which its trial is recognised."""


def save_import(dataset: Dataset, folder: Path, taken_over: Collection[str] = ()) -> Dataset:
    """Save an import in place of the last one in `folder`, and return what was saved."""
    withdrawn = [
        name for name in dataset.participants["participant"] if tombstone(folder, name).exists()
    ]
    for name in withdrawn:
        warn(
            f"'{name}' has withdrawn, and is left out. Delete their files. If this is someone "
            f"else, delete {tombstone(folder, name)} and import again."
        )
        dataset = without_participant(dataset, name)
    before = {file: read_exclusions(folder, file) for file in _VERB_OF_FILE}
    old = _last_import(folder) if any(before.values()) else None
    after = {
        file: _matched_to_new_trials(rows, old, dataset, folder / file)
        for file, rows in before.items()
    }
    with ExitStack() as undoing:
        # These files go first, since they are the most likely to be open in a spreadsheet.
        for file in (file for file in _VERB_OF_FILE if after[file] != before[file]):
            write_exclusions(folder, after[file], file)
            undoing.callback(write_exclusions, folder, before[file], file)
        save_dataset(dataset, folder, taken_over=taken_over)
        undoing.pop_all()
    for name in withdrawn:
        Cache(folder / "cache").forget(name)
    return dataset


def tombstone(folder: Path, participant: str) -> Path:
    """The empty file that keeps someone who withdrew out of later imports."""
    return folder / _WITHDRAWN / hashlib.sha256(participant.encode()).hexdigest()[:16]


def without_participant(dataset: Dataset, participant: str) -> Dataset:
    """The dataset without their rows and samples, and without any mention of their files."""
    own = dataset.trials.loc[dataset.trials["participant"] == participant, "recording"].dropna()
    shared = dataset.trials.loc[dataset.trials["participant"] != participant, "recording"]
    words = "|".join(map(re.escape, {participant, *own[~own.isin(shared)]}))
    mentions = re.compile(rf"(?<![^\W_])(?:{words})(?![^\W_])", re.IGNORECASE).search
    info, provenance = dataset.info, dict(dataset.info.provenance)
    if "inputs" in provenance:
        provenance["inputs"] = [each for each in provenance["inputs"] if not mentions(each["file"])]
    changes = {
        "title": "Imported data" if mentions(info.title) else info.title,
        "notes": tuple(note for note in info.notes if not mentions(note)),
        "provenance": provenance,
    }
    tables = {
        name: table[table["participant"] != participant].reset_index(drop=True)
        for name, table in dataset.tables.items()
        if "participant" in TABLES[name]
    }
    files = {name: path for name, path in dataset.sample_files.items() if name != participant}
    return replace(dataset, info=info.model_copy(update=changes), sample_files=files, **tables)


def with_trial_identifiers(exclusion: Exclusion, dataset: Dataset) -> Exclusion:
    """The exclusion with what its trial is recognised by, if `dataset` has that trial."""
    participant, trial = exclusion.subject
    if trial is None or exclusion.is_absent:
        return exclusion
    traits = _identifiers(dataset, participant)
    if trial not in traits.index:
        return exclusion
    cells = {name: text for name, text in exclusion.cells.items() if name not in _IDENTIFIERS}
    return Exclusion(exclusion.subject, cells | traits.loc[trial].dropna().to_dict())


def _last_import(folder: Path) -> Dataset | None:
    with suppress(InputError), without_warnings():
        return read_stored(folder)
    return None


def _matched_to_new_trials(
    exclusions: list[Exclusion], old: Dataset | None, new: Dataset, path: Path
) -> list[Exclusion]:
    followed, deed = [], _VERB_OF_FILE[path.name]
    for exclusion in exclusions:
        exclusion = with_trial_identifiers(exclusion, old) if old else exclusion
        participant, trial = exclusion.subject
        if trial is not None and exclusion.cells.keys() & set(_IDENTIFIERS):
            found = _recognise(exclusion.cells, _identifiers(new, participant))
            cells = {name: text for name, text in exclusion.cells.items() if name != ABSENT}
            named = f"{path}: {trial[0]} trial {trial[1]} of '{participant}'"
            if found is None:
                warn(
                    f"{named} was {deed}, and no one trial of this import is the same. If it is "
                    "still among them, do that again."
                )
                exclusion = Exclusion(exclusion.subject, cells | {ABSENT: "yes"})
            else:
                if found != trial:
                    warn(f"{named} is now {found[0]} trial {found[1]}, and stays {deed}.")
                exclusion = with_trial_identifiers(Exclusion((participant, found), cells), new)
        followed.append(exclusion)
    return followed


def _identifiers(dataset: Dataset, participant: str) -> pd.DataFrame:
    """`_IDENTIFIERS` of one participant's trials as text, by task and trial."""
    trials = dataset.trials[dataset.trials["participant"] == participant]
    trials = trials.assign(trial_id=trials.get("trial_id", trials["trial"])).set_index(
        TRIAL_KEY[1:]
    )
    fixations = dataset.fixations[dataset.fixations["participant"] == participant]
    gaze = {
        key: f"t{_digest(own[['duration_ms']])}-p{_digest(own[['x_px', 'y_px']])}"
        for key, own in fixations.groupby(TRIAL_KEY[1:])
    }
    traits = trials.assign(gaze=[gaze.get(key) for key in trials.index])
    return traits[_IDENTIFIERS].astype("str")


def _digest(numbers: pd.DataFrame) -> str:
    rows = sorted(map(str, numbers.round(1).to_numpy().tolist()))
    return hashlib.sha256(str(rows).encode()).hexdigest()[:10]


def _recognise(cells: dict[str, str], trials: pd.DataFrame) -> tuple[str, int] | None:
    """The one trial with the same fixations; failing that, from the same moment or stimulus."""

    def agree(name: str) -> pd.Series:
        return trials[name] == cells.get(name, "")

    def differ(name: str) -> pd.Series:
        return trials[name].notna() & (name in cells) & ~agree(name)

    onset_ms = float(cells.get("tracker_onset_ms", "nan"))
    duration_ms = float(cells.get("stimulus_duration_ms", 0))
    onsets_ms = trials["tracker_onset_ms"].astype(float)
    durations_ms = trials["stimulus_duration_ms"].astype(float).fillna(0)
    # The middle of the shorter of two trials lies within the longer one.
    apart_ms = (onsets_ms + durations_ms / 2 - onset_ms - duration_ms / 2).abs()
    reach_ms = durations_ms.clip(lower=duration_ms) / 2
    same_durations = trials["gaze"].str.split("-").str[0] == cells.get("gaze", "").split("-")[0]
    found = agree("gaze") & ~differ("stimulus")
    if not found.any():
        is_like = (apart_ms <= reach_ms) | same_durations | (agree("stimulus") & agree("trial_id"))
        found = is_like & ~(differ("recording") | differ("stimulus") | (apart_ms > reach_ms))
    for narrower in (agree("recording"), apart_ms <= reach_ms, same_durations, agree("trial_id")):
        if (found & narrower).any():
            found &= narrower
    if found.sum() != 1:
        return None
    task, trial = found.idxmax()
    return task, int(trial)
