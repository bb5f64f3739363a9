"""The dataset's participants and trials as the columns of BIDS tables, with their descriptions."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from analysis.dataset.bids.tsv import one_line
from analysis.dataset.schema import TABLES
from analysis.dataset.tables import DatasetInfo
from stimuli_tools.common.names import free_names

Described = tuple[pd.DataFrame, dict[str, Any]]

# BIDS gives these columns a meaning or a vocabulary that a user's column need not have.
_RESERVED = {
    "participants": {
        "participant_id",
        "sex",
        "handedness",
        "species",
        "strain",
        "strain_rrid",
        "HED",
    },
    "trials": {"onset", "duration", "trial_type", "response_time", "stim_file", "channel", "HED"},
}
_UNIT_OF_ENDING = {"ms": "ms", "px": "pixel", "deg": "deg", "hz": "Hz"}


def participants_table(participants: pd.DataFrame, labels: Mapping[str, str]) -> Described:
    """participants.tsv, in which `participant` is the ID as it was typed."""
    reserved = _RESERVED["participants"]
    if "age" in participants and participants["age"].dtype.kind not in "iuf":
        ages = pd.to_numeric(participants["age"], errors="coerce")
        participants = participants.assign(age=ages, age_answer=participants["age"])
    table, sidecar = _described(participants, "participants", reserved)
    table.insert(0, "participant_id", "sub-" + participants["participant"].map(labels))
    if "age" in table:
        sidecar["age"] = {"Description": "Age", "Units": "year"}
    return table, sidecar


def trials_table(trials: pd.DataFrame, info: DatasetInfo) -> Described:
    """The columns of an events or beh file. Its name says the participant and the task."""
    own = trials.drop(columns=["participant", "task"])
    table, sidecar = _described(own, "trials", _RESERVED["trials"])
    table.insert(0, "trial_type", trials["kind"])
    table.insert(1, "response_time", trials["rating_rt_ms"] / 1000)
    sidecar["trial_type"] = {"Description": TABLES["trials"]["kind"].description}
    sidecar["response_time"] = {"Description": "From the rating screen's onset", "Units": "s"}
    if "rating" in table and info.rating_of != "privacy":
        sidecar["rating"] = {"Description": f"A rating; what it rates: {info.rating_of}"}
    elif "rating" in table:
        top = info.scale.levels
        sidecar["rating"] = {"Description": f"From 1 (very private) to {top} (very safe)"}
    return table, sidecar


def _described(table: pd.DataFrame, of: str, reserved: Collection[str]) -> Described:
    columns: dict[str, pd.Series] = {}
    sidecar = {}
    # A sidecar's own fields begin with a capital, and lie beside the columns' descriptions.
    taken = {*reserved, "TaskName", "StimulusPresentation"}
    for name in table.columns[table.notna().any()]:
        written = one_line(name)
        written = free_names([written], {*taken, *columns}).get(written, written)
        columns[written] = table[name]
        ours = TABLES[of].get(name)
        sidecar[written] = {"Description": ours.description if ours else "The study's own column"}
        if ours and (unit := _UNIT_OF_ENDING.get(name.rpartition("_")[2])):
            sidecar[written]["Units"] = unit
    return pd.DataFrame(columns), sidecar
