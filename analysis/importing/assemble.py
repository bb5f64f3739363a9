"""A dataset from the parts that were read."""

from collections.abc import Iterable
from functools import partial
from typing import TypeVar

import pandas as pd

from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.tables import Dataset, DatasetInfo
from analysis.importing.combine import combine, gather_samples
from analysis.importing.options import ImportOptions
from analysis.importing.part import Part
from stimuli_tools.common.cache import Cache
from stimuli_tools.common.notes import Note, some
from stimuli_tools.common.workers import Workers

T = TypeVar("T")


def assemble(
    parts: list[Part], options: ImportOptions, cache: Cache, workers: Workers, note: Note
) -> tuple[Dataset, pd.DataFrame]:
    """Join the parts. Their trials keep the working columns, which the user's sheets need.

    Also returns the areas that each trial's samples or fixations name.
    """
    tables, pieces = combine(parts, note)
    _start_trials_at_zero(tables, parts, note)
    people = tables["trials"]["participant"].unique()
    tables["participants"] = pd.DataFrame({"participant": people, "source": "imported"})
    gather = partial(gather_samples, cache=cache)
    if all(len(own) == 1 and own[0].is_final for own in pieces.values()):
        workers = Workers()
    files = workers.map(gather, pieces.items(), "Joining recordings")
    info = _describe(parts, options, note)
    dataset = Dataset.from_tables(info, tables, dict(zip(pieces, files, strict=True)))
    named = pd.concat([dataset.fixations[[*TRIAL_KEY, "aoi"]], tables["named_areas"]])
    return dataset, named.dropna().drop_duplicates()


def without_pilots(parts: list[Part], note: Note) -> list[Part]:
    real = [part for part in parts if not part.info.simulated]
    if real and (pilots := [part.info.path for part in parts if part.info.simulated]):
        note(f"Simulated recordings never mix with real ones, and were left out: {some(pilots)}.")
    return real or parts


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


def _describe(parts: list[Part], options: ImportOptions, note: Note) -> DatasetInfo:
    infos = [part.info for part in parts]
    equipment: dict[str, dict[str, None]] = {}
    for name, value in (fact for info in infos for fact in info.equipment.items()):
        equipment.setdefault(name, {})[value] = None
    detected = any(info.samples_of for info in infos) and not any(
        info.kind == "fixations" or info.has_own_fixations for info in infos
    )
    return DatasetInfo(
        title=infos[0].path.name + (f" and {len(infos) - 1} more" if len(infos) > 1 else ""),
        simulated=infos[0].simulated,
        screen=options.screen or _agreed((info.screen for info in infos), "screen geometry", note),
        resolution_px=options.resolution_px
        or _agreed(
            (info.resolution_px for info in infos if info.resolution_px), "resolution", note
        ),
        scale=options.scale,
        equipment={name: "; ".join(values) for name, values in equipment.items()},
        provenance={
            "inputs": [{"file": info.path.name, "sha256": info.sha256} for info in infos],
            "columns": [f"{ours}={theirs}" for ours, theirs in options.columns.pairs],
            "units": {name: unit for name, unit in vars(options.units).items() if unit},
            "lost": options.lost,
            "start_message": options.start_message,
            "end_message": options.end_message,
            "events": options.events.model_dump() if detected else {"detector": "tracker"},
        },
    )


def _agreed(values: Iterable[T], what: str, note: Note) -> T | None:
    distinct = list(dict.fromkeys(values))
    if len(distinct) > 1:
        note(
            f"The recordings differ in their {what}, so the dataset states none, and measures in "
            "pixels do not compare. Import the recordings of each screen by themselves."
        )
    return distinct[0] if len(distinct) == 1 else None
