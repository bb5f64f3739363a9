"""A study's or a dataset's files as they stood at one moment."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import pandas as pd

from analysis.dataset.browsing import LARGE_TABLES, Events
from analysis.dataset.drawn_areas import as_drawings, with_drawn_areas, without_drawn_areas
from analysis.dataset.freshness import gaze_corrections_of
from analysis.dataset.gaze_corrections import GazeCorrections, with_gaze_corrections
from analysis.dataset.layout import BOX, as_area
from analysis.dataset.schema import FILE_COLUMNS
from analysis.dataset.store import load_outline
from analysis.dataset.tables import Dataset, DatasetInfo
from stimuli_tools.catalogue import CATALOGUE_FILE, Picture, load_catalogue
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import PACKAGE_FILE
from stimuli_tools.drawings import Drawing, name_of_replaced, plain_name
from stimuli_tools.layout import Stimulus
from study.design.descriptions import with_marked_areas
from study.extensions import extension_names
from study.folder import STUDY_FILE, Study
from study.running.planning import listed_stimuli
from study.sessions.tables import picture_tables


@dataclass
class Snapshot:
    """The small tables with their exclusions, and the events that are read when asked for."""

    outline: Dataset
    """Without events and drawn areas. It is empty for a study that has not been exported."""
    events: Events
    study: Study | None

    @classmethod
    def read(cls, data: Path, study: Study | None, events: Events) -> "Snapshot":
        if study and not (data / PACKAGE_FILE).exists():
            return cls(Dataset.from_tables(DatasetInfo(title=""), {}, folder=data), events, study)
        return cls(without_drawn_areas(load_outline(data, LARGE_TABLES)), events, study)

    def select(self, keys: pd.DataFrame, home: Path) -> Dataset:
        """These trials with their events. The small tables stay whole, which is far quicker."""
        trials = self.outline.trials
        near = trials[trials["participant"].isin(keys["participant"])]
        some = self.events.fill(replace(self.outline, trials=near.merge(keys.drop_duplicates())))
        return with_drawn_areas(with_gaze_corrections(some, self._gaze_corrections), home)

    @cached_property
    def stimuli(self) -> Dataset:
        """Images, areas and placements. In a study, also of those that nobody has seen yet."""
        study, exported = self.study, self.outline
        if study is None or not (study.stimuli / CATALOGUE_FILE).exists():
            return exported
        catalogue = with_marked_areas(study, load_catalogue(study.stimuli))
        unseen = _unseen(catalogue.pictures, exported.images)
        changed_ns = (study.stimuli / CATALOGUE_FILE).stat().st_mtime_ns
        arranged = _arrangements(study.root, changed_ns) if unseen else []
        arranged = [s for s in arranged if any(each.image in unseen for each in s.placements)]
        new = picture_tables(catalogue.pictures, arranged)
        new = {name: table[table["image"].isin(unseen)] for name, table in new.items()}
        root = study.stimuli.resolve()
        for column in new["images"].columns.intersection(FILE_COLUMNS["images"]):
            files = new["images"][column].map(lambda file: str(root / file), na_action="ignore")
            new["images"] = new["images"].assign(**{column: files})
        both = {
            name: pd.concat([exported.tables[name], table.assign(image=table["image"].map(unseen))])
            for name, table in new.items()
        }
        info = exported.info.model_copy(update={"screen": study.rig.screen})
        return Dataset.from_tables(info, both, folder=exported.folder)

    @cached_property
    def image_files(self) -> dict[str, Path]:
        return self._own(self.stimuli.image_files())

    @cached_property
    def video_files(self) -> dict[str, Path]:
        return self._own(self.stimuli.video_files())

    @cached_property
    def sound_files(self) -> dict[str, Path]:
        """By the name in the column ``file`` of the sounds."""
        names = self.outline.sounds["file"].dropna().unique()
        paths = {name: (self.outline.folder / name).resolve() for name in names}
        return self._own({name: path for name, path in paths.items() if path.is_file()})

    def _own(self, files: dict[str, Path]) -> dict[str, Path]:
        """The only files that are ever served. In a study, they lie among its own."""
        if self.study is None:
            return files
        roots = self.study.root.resolve(), self.study.stimuli.resolve()
        return {name: path for name, path in files.items() if any(map(path.is_relative_to, roots))}

    @cached_property
    def drawables(self) -> dict[str, Drawing]:
        """The images of known size, as `as_drawings` describes them."""
        return {name: each for name, each in as_drawings(self.stimuli).items() if each.size_px}

    def original(self, image: str) -> Drawing:
        """An image with the areas that it came with."""
        if image not in self.drawables:
            raise InputError(f"There is no image '{image}'.")
        aois = self.stimuli.aois
        rows = aois[aois["image"] == image].dropna(subset=BOX)
        facts = (
            rows[["category", "is_private", "region", "time_ms"]]
            .astype(object)
            .where(pd.notna, None)
        )
        areas = [
            as_area(row).model_copy(update=own)
            for row, own in zip(rows.to_dict("records"), facts.to_dict("records"), strict=True)
        ]
        return self.drawables[image]._replace(areas=areas)

    @cached_property
    def _gaze_corrections(self) -> GazeCorrections:
        return gaze_corrections_of(self.outline)


def _unseen(pictures: dict[str, Picture], images: pd.DataFrame) -> dict[str, str]:
    """For each picture that the dataset lacks, a name that none of its images has."""
    names = images["image"].map(plain_name)
    seen, known = set(zip(names, images["source_hash"].fillna(""), strict=True)), set(names)
    unseen = {}
    for name, picture in pictures.items():
        source_hash = picture.fingerprint.source_hash
        if name not in known:
            unseen[name] = name
        elif source_hash and not seen & {(name, source_hash), (name, "")}:
            unseen[name] = name_of_replaced(name, source_hash)
    return unseen


@lru_cache(1)
def _arrangements(root: Path, _changed_ns: int) -> list[Stimulus]:
    """Where the prepared images will lie. Lists are left unread if that would run an extension."""
    study = Study(root)
    catalogue = load_catalogue(study.stimuli)
    if not extension_names(root / STUDY_FILE):
        with suppress(InputError):  # `gazelab check` reports a fault in the lists.
            return listed_stimuli(study, catalogue)
    return []
