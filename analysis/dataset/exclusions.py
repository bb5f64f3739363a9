"""The operator's exclusions in a dataset's tables, and ``excluded.csv``, which holds them.

That file is for a dataset that has no study, and so no sessions to store them in. It is applied
whenever the dataset is loaded, and the dataset's own tables never change.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from analysis.dataset.drawn_areas import FORMAT_VERSION, read_own_table
from analysis.dataset.schema import SHIFT_COLUMNS, TRIAL_KEY
from analysis.dataset.tables import Dataset, conform
from stimuli_tools.common.csv_text import write_csv
from stimuli_tools.common.errors import warn
from stimuli_tools.common.files import replacing_file

EXCLUDED_FILE = "excluded.csv"
GAZE_FILE = "corrected-gaze.csv"
"""Its rows name their trials in the same way, and say how their gaze is corrected."""
ABSENT = "absent"
"""The column that marks a trial which the last import did not have. It excludes nothing."""
_TEXTS = ["participant", "task", "reason", "by", "time"]
_FURTHER_TEXTS = ["recording", "trial_id", "stimulus", "gaze"]
_NUMBERS = ["tracker_onset_ms", "stimulus_duration_ms", "fixation_ms", "line", *SHIFT_COLUMNS]

Subject = tuple[str, tuple[str, int] | None]
"""A participant, and the task and number of one trial, or None for all."""


class Exclusion(NamedTuple):
    """A row of ``excluded.csv``."""

    subject: Subject
    cells: dict[str, str]
    """The other cells that are not empty: the reason, and what a trial is recognised by."""

    @property
    def is_absent(self) -> bool:
        return ABSENT in self.cells


def with_reasons(dataset: Dataset, reasons: Mapping[Subject, str | None]) -> Dataset:
    """The dataset with these subjects excluded, or included again where the reason is None."""
    trials, people = dataset.trials, dataset.participants
    of_trials = [
        reasons.get((participant, (task, trial)), reason)
        for participant, task, trial, reason in trials[[*TRIAL_KEY, "operator_exclusion"]].values
    ]
    of_people = {name: reason for (name, trial), reason in reasons.items() if trial is None}
    named = people["participant"].isin(of_people)
    new = people["participant"].map(of_people).astype("str")
    people = people.assign(
        excluded=people["excluded"].mask(named, new.notna()),
        exclusion_reason=people["exclusion_reason"].mask(named, new),
    )
    trials = conform("trials", trials.assign(operator_exclusion=of_trials))
    return replace(dataset, trials=trials, participants=people)


def with_own_exclusions(dataset: Dataset, folder: Path) -> Dataset:
    """The dataset with what ``excluded.csv`` in `folder` excludes, and a note of each."""
    rows = [row for row in read_exclusions(folder) if not row.is_absent]
    if not rows:
        return dataset
    known = subjects_of(dataset)
    reasons, notes = {}, []
    for subject, row in rows:
        name, trial = subject
        who = f"Participant {name}" + (f", {trial[0]} trial {trial[1]}," if trial else "")
        if subject in known:
            reasons[subject] = row.get("reason", "no reason given")
            notes.append(f"{who} is excluded in {EXCLUDED_FILE}: {reasons[subject]}")
        else:
            warn(f"{folder / EXCLUDED_FILE}: {who} is not in the dataset. Mend or delete the row.")
    return with_reasons(dataset, reasons).noting(*notes)


def subjects_of(dataset: Dataset) -> set[Subject]:
    trials: set[Subject] = {(name, (task, n)) for name, task, n in dataset.trials[TRIAL_KEY].values}
    return trials | {(name, None) for name in dataset.participants["participant"]}


def read_exclusions(folder: Path, file: str = EXCLUDED_FILE) -> list[Exclusion]:
    if not (folder / file).exists():
        return []
    table = read_own_table(folder / file, [*_TEXTS, "trial"], [*_TEXTS, *_FURTHER_TEXTS])
    participant, task, trial = map(table.require, TRIAL_KEY)
    cells, numbers = table.text, table.numbers(trial)
    unclear = (cells[task].isna() != numbers.isna()) | (numbers % 1 > 0)
    if unclear.any():
        raise table.fault(trial, unclear, "names no trial. Give task and number, or neither.")
    others = table.without([participant, task, trial]).text
    others = others.rename(columns={table.find(name): name for name in [*_TEXTS, "format_version"]})
    for name in filter(table.find, _NUMBERS):
        others[name] = table.numbers(name).astype("str")  # It may have got a decimal comma.
    return [
        Exclusion(
            (name, None if pd.isna(number) else (of_task, int(number))), row.dropna().to_dict()
        )
        for name, of_task, number, (_, row) in zip(
            cells[participant], cells[task], numbers, others.iterrows(), strict=True
        )
    ]


def write_exclusions(folder: Path, rows: Iterable[Exclusion], file: str = EXCLUDED_FILE) -> None:
    keyed = [
        dict(zip(TRIAL_KEY, (name, *(trial or ())), strict=False)) | cells
        for (name, trial), cells in rows
    ]
    table = pd.DataFrame(keyed, dtype=object)
    table = table.reindex(columns=list(dict.fromkeys([*TRIAL_KEY, *_TEXTS, *table])))
    with replacing_file(folder / file) as draft:
        write_csv(table.assign(format_version=FORMAT_VERSION), draft)
