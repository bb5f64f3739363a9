"""The images, placements and areas of an imported dataset, from all that tells of them."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.tables import Dataset
from analysis.importing.part import PartInfo
from analysis.importing.scenes.given_areas import add_given_areas, find_area_files
from analysis.importing.scenes.logged import Logged
from analysis.importing.scenes.placing import check_placement, place_images
from analysis.importing.scenes.scene import Scenes, open_folder
from stimuli_tools.common.notes import Note
from stimuli_tools.sources.folder import SourceFolder

FEW_NAMES = 16
"""So few names of areas are roles, such as target, that recur. More are things, such as words."""


@dataclass(frozen=True)
class Materials:
    """What the user gives of the study's stimuli."""

    images: SourceFolder | None
    area_files: dict[Path, Path]
    placement: str | None

    @classmethod
    def find(cls, images: Path | None, areas: list[Path], placement: str | None) -> "Materials":
        """Check them before the long work begins."""
        if placement:
            check_placement(placement)
        return cls(open_folder(images) if images else None, find_area_files(areas), placement)

    def __bool__(self) -> bool:
        return bool(self.images or self.area_files or self.placement)


def scene_tables(
    dataset: Dataset, sources: list[PartInfo], named: pd.DataFrame, given: Materials, note: Note
) -> dict[str, pd.DataFrame]:
    """The trials, images, placements and aois. `named` has the areas that the gaze names."""
    scenes = Scenes(dataset.trials, dataset.info.resolution_px, given.images, note)
    files = given.area_files
    logged = Logged(scenes, sources, {path.name.casefold(): path for path in files})
    logged.read(dataset.messages)
    place_images(scenes, given.placement)
    add_given_areas(scenes, {p: root for p, root in files.items() if p not in logged.used_files})
    scenes.named = _named_areas(dataset.trials, named)
    return scenes.tables()


def _named_areas(trials: pd.DataFrame, named: pd.DataFrame) -> dict[int, list[str]]:
    """The areas that a trial had, including those that nobody looked at in it."""
    trials = trials[[*TRIAL_KEY, "stimulus"]].reset_index(names="row")
    named = named.merge(trials, on=TRIAL_KEY)
    trials = trials[trials["task"].isin(named["task"])]
    names: dict[int, set[str]] = {row: set() for row in trials["row"]}
    for task, own in named.groupby("task"):
        n_stimuli = own.groupby("aoi")["stimulus"].nunique()
        roles = n_stimuli.index[n_stimuli != 1] if len(n_stimuli) <= FEW_NAMES else []
        of_stimulus = own.groupby("stimulus")["aoi"].unique()
        for trial in trials[trials["task"] == task].itertuples():
            names[trial.row].update(roles, of_stimulus.get(trial.stimulus, ()))
    for row, name in zip(named["row"], named["aoi"], strict=True):
        names[row].add(name)
    return {row: sorted(own) for row, own in names.items()}
