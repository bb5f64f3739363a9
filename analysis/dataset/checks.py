"""What must hold of a dataset's tables that someone else may have saved.

A table that is as gazelab wrote it is not checked. An edited one must keep its rows, its keys and
its ranges, and then the edit counts as deliberate.
"""

from collections.abc import Collection, Iterator, Mapping
from itertools import permutations

import numpy as np
import pandas as pd

from analysis.dataset.schema import EVENT_TABLES, TABLES, TRIAL_KEY
from analysis.dataset.tables import Dataset

_UNIQUE = {
    "participants": ["participant"],
    "trials": TRIAL_KEY,
    "phases": [*TRIAL_KEY, "phase"],
    "images": ["image"],
}
_EVENTS = tuple(EVENT_TABLES.values())
_MEASURED = (
    *("participants", "trials", "phases", "calibrations", "messages", "frames", "sounds"),
    *_EVENTS,
)
"""The tables that only gazelab fills. Users may add rows to those that describe the stimuli."""
_NAMES = [
    [("trials", "stimulus"), ("phases", "stimulus"), ("placements", "stimulus")],
    [("trials", "aoi_set"), ("aois", "aoi_set")],
    [("trials", "target_image")]
    + [(name, "image") for name in ("images", "placements", "aois", "image_attributes")],
]
"""Columns that name the same things, though none need name them all."""
_SHARES = ("data_loss", "luminance")
_NEVER_NEGATIVE = (
    *("duration_ms", "stimulus_duration_ms", "rating_rt_ms", "search_rt_ms", "rate_hz"),
    *("width_px", "height_px", "amplitude_deg", "error_deg", "attention_failed", "times_shown"),
)
_ZEROS_HINT = "A spreadsheet turns an ID such as 007 into 7."


def faults(dataset: Dataset, unverified: Mapping[str, int | None]) -> Iterator[tuple[str, str]]:
    """Yield a table's name and what is wrong with it.

    `unverified` names the tables to check, each with the rows that gazelab wrote, if that is known.
    """
    tables, info = dataset.tables, dataset.info
    if _has_trials_deleted(dataset, unverified):
        unverified = {**unverified, "trials": None}
    ranges = dict.fromkeys(_NEVER_NEGATIVE, (0.0, np.inf)) | dict.fromkeys(_SHARES, (0.0, 1.0))
    if info.rating_of == "privacy":
        ranges["rating"] = (1, info.scale.levels)
    for name, written in unverified.items():
        for fault in (
            *_repeats(name, tables[name]),
            *_out_of_range(tables[name][list(TABLES[name])], ranges),
            *_lost_rows(name, tables[name], written),
        ):
            yield name, fault
    for child in _MEASURED[1:]:
        # Where rows were not counted, a user may have deleted trials and left their events.
        by_trial = "trial" in TABLES[child] and any(unverified.get(n) for n in (child, "trials"))
        parent = "trials" if by_trial and child != "trials" else "participants"
        if child in unverified or parent in unverified:
            yield from _orphans(tables, child, parent, unverified)
    if "participants" in unverified:
        for lost in sorted({*dataset.sample_files} - {*dataset.participants["participant"]}):
            yield "participants", f"it lacks '{lost}', who has samples. {_ZEROS_HINT}"
    for columns in _NAMES:
        yield from _respelled(tables, columns, unverified)


def _has_trials_deleted(dataset: Dataset, unverified: Mapping[str, int | None]) -> bool:
    """Whether someone took trials out on purpose. A file that was cut off loses its last ones."""
    if len(dataset.trials) >= (unverified.get("trials") or 0) or "fixations" in unverified:
        return False
    last = dataset.fixations[TRIAL_KEY].tail(1)
    return not last.merge(dataset.trials[TRIAL_KEY]).empty


def _repeats(name: str, table: pd.DataFrame) -> Iterator[str]:
    if name in _UNIQUE:
        key = _UNIQUE[name]
        empty, again = table[key].isna().any(axis=1), table.duplicated(key)
        if empty.any():
            yield f"line {_line(empty)} lacks its {' or '.join(key)}."
        if again.any():
            yield f"line {_line(again)} repeats {_described(table[again], key)}."
    elif name in _EVENTS:
        again = table.duplicated() & table["start_ms"].notna()
        if again.any():
            yield f"line {_line(again)} repeats an earlier line."


def _out_of_range(table: pd.DataFrame, ranges: Mapping[str, tuple[float, float]]) -> Iterator[str]:
    for column, (low, high) in ranges.items():
        if column in table:
            values = table[column].astype("float64")
            wrong = (values < low) | (values > high) | np.isinf(values)
            if wrong.any():
                allowed = f"from {low:g} to {high:g}" if high < np.inf else f"at least {low:g}"
                value = values[wrong].iloc[0]
                yield f"line {_line(wrong)} has the {column} {value:g}, which must be {allowed}."


def _lost_rows(name: str, table: pd.DataFrame, written: int | None) -> Iterator[str]:
    if name in _MEASURED and written and len(table) != written:
        yield (
            f"it has {len(table)} rows, and had {written} when gazelab wrote it. To leave trials "
            "out, use `gazelab exclude` or `Dataset.select`."
        )


def _orphans(
    tables: Mapping[str, pd.DataFrame], child: str, parent: str, unverified: Collection[str]
) -> Iterator[tuple[str, str]]:
    key = _UNIQUE[parent]
    known = pd.MultiIndex.from_frame(tables[parent][key])
    unknown = pd.Series(~pd.MultiIndex.from_frame(tables[child][key]).isin(known))
    if len(known) and unknown.any():
        what = _described(tables[child][unknown], key)
        if child in unverified:
            yield child, f"line {_line(unknown)} has {what}, unlike {parent}.csv. {_ZEROS_HINT}"
        else:
            yield parent, f"it lacks {what}, which {child}.csv has. {_ZEROS_HINT}"


def _respelled(
    tables: Mapping[str, pd.DataFrame], columns: list[tuple[str, str]], unverified: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Find a name that has lost its leading zeros in one table, and kept them in another."""
    names = {table: {*tables[table][column].dropna()} for table, column in columns}
    for table, other in permutations(names, 2):
        for name in sorted(names[other] - names[table]) if table in unverified else ():
            if name.isdecimal() and (short := str(int(name))) in names[table] - names[other]:
                yield table, f"it has '{short}' where {other}.csv has '{name}'. {_ZEROS_HINT}"


def _line(chosen: pd.Series) -> int:
    """The first chosen row as a spreadsheet counts it, below the header."""
    return int(np.argmax(chosen)) + 2


def _described(rows: pd.DataFrame, key: list[str]) -> str:
    return ", ".join(f"{column} '{rows[column].iloc[0]}'" for column in key)
