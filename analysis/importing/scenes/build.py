"""The images, placements and areas of an imported dataset, from all that tells of them.

The user may also fill in these tables after an import, and the next one keeps that.
"""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.dataset.package import load_package
from analysis.dataset.schema import FILE_COLUMNS, TABLES, TRIAL_KEY
from analysis.dataset.tables import Dataset, conform
from analysis.importing.options import ImportOptions, as_texts
from analysis.importing.parts import PartInfo
from analysis.importing.scenes.areas import add_given_areas, find_area_files
from analysis.importing.scenes.logged import Logged
from analysis.importing.scenes.placing import check_placement, place_images
from analysis.importing.scenes.scene import Scenes, open_folder
from analysis.importing.variables import stack
from analysis.importing.words import WORD
from stimuli_tools.common.errors import InputError, Note
from stimuli_tools.common.files import file_sha256
from stimuli_tools.common.user_table import UserTable, read_table
from stimuli_tools.sources.folder import SourceFolder

FEW_NAMES = 16
"""So few names of areas are roles, such as target, that recur. More are things, such as words."""
OWNERS = {
    "images": ["image"],
    "image_attributes": ["image"],
    "aois": ["image", "aoi_set"],
    "placements": ["stimulus"],
}
"""For each table, the columns that say what a row is about."""


@dataclass(frozen=True)
class Materials:
    """What the user gives of the study's stimuli."""

    images: SourceFolder | None
    area_files: dict[Path, Path]
    placement: str | None

    @classmethod
    def find(cls, options: ImportOptions) -> "Materials":
        """Check them before the long work begins."""
        placement = str(options.placement) if options.placement else None
        if placement:
            check_placement(placement)
        images = open_folder(Path(options.images)) if options.images else None
        return cls(images, find_area_files(map(Path, as_texts(options.areas))), placement)

    def __bool__(self) -> bool:
        return bool(self.images or self.area_files or self.placement)


def scene_tables(
    dataset: Dataset, sources: list[PartInfo], named: pd.DataFrame, given: Materials, note: Note
) -> dict[str, pd.DataFrame]:
    """The trials, and what they showed. `named` has the areas that the gaze names."""
    scenes = Scenes(dataset.trials, dataset.phases, dataset.info.resolution_px, given.images, note)
    files = given.area_files
    logged = Logged(scenes, sources, {path.name.casefold(): path for path in files})
    logged.read(dataset.messages)
    place_images(scenes, given.placement)
    add_given_areas(scenes, {p: root for p, root in files.items() if p not in logged.used_files})
    scenes.named = _named_areas(dataset.trials, named)
    tables = scenes.tables()
    aois = tables["aois"].reindex(columns=["word_number", "x_px"])
    if (aois["word_number"].notna() & aois["x_px"].isna()).any():
        note(
            "A report names only the words that were fixated, so a word that nobody fixated has no "
            "row, and does not count as skipped. For all words, give their .ias files with --areas."
        )
    return tables


def _named_areas(trials: pd.DataFrame, named: pd.DataFrame) -> dict[int, list[dict[str, Any]]]:
    """Rows of `aois` for the areas that a trial had, even if nobody looked at them in it."""
    trials = trials[[*TRIAL_KEY, "stimulus"]].reset_index(names="row")
    named = named.dropna(subset="aoi").merge(trials, on=TRIAL_KEY)
    # An area whose stimulus is unknown was shown if anybody hit it.
    named = named[named["aoi"].isin(named.loc[named["is_unsure"].isna(), "aoi"])]
    words, named = named[named["word_number"].notna()], named[named["word_number"].isna()]
    names: dict[int, set[str]] = defaultdict(set)
    # An export that lists each trial's areas leaves nothing to infer.
    for task, own in named[named["is_complete"].isna()].groupby("task"):
        n_stimuli = own.groupby("aoi")["stimulus"].nunique()
        roles = n_stimuli.index[n_stimuli != 1] if len(n_stimuli) <= FEW_NAMES else []
        of_stimulus = own.groupby("stimulus")["aoi"].unique()
        for trial in trials[trials["task"] == task].itertuples():
            names[trial.row].update(roles, of_stimulus.get(trial.stimulus, ()))
    for row, name in zip(named["row"], named["aoi"], strict=True):
        names[row].add(name)
    areas = {row: [{"aoi": name} for name in sorted(own)] for row, own in names.items()}
    of_text = dict(list(words.drop_duplicates(["stimulus", "word_number"]).groupby("stimulus")))
    for row, own in words.groupby("row"):
        text = pd.concat([own, of_text.get(own["stimulus"].iloc[0])]).drop_duplicates("word_number")
        text = text[["aoi", "word_number", "word"]].sort_values("word_number")
        areas[row] = text.assign(category=WORD).to_dict("records")
    return areas


def read_filled_in(folder: Path, note: Note) -> dict[str, pd.DataFrame]:
    """The tables in `folder` that the user has edited, now or before an earlier import."""
    try:
        package = load_package(folder)
    except InputError:
        return {}
    kept = package.gazelab.provenance.get("filled_in", ())
    tables = {}
    for resource in (resource for resource in package.tables if resource.name in OWNERS):
        name, path = resource.name, folder / resource.path
        if path.is_file() and (name in kept or file_sha256(path) != resource.sha256):
            texts = [column for column, spec in TABLES[name].items() if spec.type == "string"]
            table = read_table(path, expect=TABLES[name], text_columns=texts, note=note)
            if len(table.text):
                tables[name] = _typed(name, table)
    return tables


def with_filled_in(
    dataset: Dataset, filled: dict[str, pd.DataFrame], folder: Path, note: Note
) -> dict[str, pd.DataFrame]:
    """The user's tables, with the import's rows on whatever they say nothing of."""
    tables = {}
    for name, theirs in filled.items():
        for column in FILE_COLUMNS.get(name, ()):
            files = theirs[column].map(
                lambda file: str(folder.resolve() / file), na_action="ignore"
            )
            theirs = theirs.assign(**{column: files})
        ours = dataset.tables[name]
        owners = [pd.MultiIndex.from_frame(t[OWNERS[name]].fillna("")) for t in (ours, theirs)]
        tables[name] = stack([theirs, ours[~owners[0].isin(owners[1])]])
        note(f"{folder / name}.csv holds your own rows, which were kept. To start anew, delete it.")
    return tables


def _typed(name: str, table: UserTable) -> pd.DataFrame:
    readers = {"string": table.text.__getitem__, "boolean": table.flags}
    found = {ours: column for ours in TABLES[name] if (column := table.find(ours))}
    ours = {
        ours: readers.get(TABLES[name][ours].type, table.numbers)(column)
        for ours, column in found.items()
    }
    for column in (c for c in ours if TABLES[name][c].type == "integer"):
        ours[column] = ours[column].round()
    return conform(name, table.without(found.values()).typed().assign(**ours))
