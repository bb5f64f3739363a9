"""What each trial showed, while it is gathered from several sources, and the tables of that."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from analysis.dataset.schema import TABLES, TRIAL_KEY
from analysis.importing.words import WORD
from stimuli_tools.catalogue import Area
from stimuli_tools.clips import inspect_video
from stimuli_tools.common.errors import InputError, Note, some
from stimuli_tools.geometry import Rect
from stimuli_tools.luminance import mean_luminance
from stimuli_tools.sources.area_table import named_apart
from stimuli_tools.sources.folder import VIDEO_SUFFIXES, SourceFolder
from stimuli_tools.sources.photos import inspect_photo, load_photo

Shown = list[tuple[str, Rect]]
_THUMBNAIL = Rect(0, 0, 256, 256)


@dataclass
class Scenes:
    """The images and areas of `trials`, each of which is known by its index there."""

    trials: pd.DataFrame
    phases: pd.DataFrame
    resolution_px: tuple[int, int] | None
    folder: SourceFolder | None
    """The user's images."""
    note: Note
    images: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The row of each image that is shown."""
    shown: dict[int, Shown] = field(default_factory=lambda: defaultdict(list))
    """Each trial's images and where they lay, the topmost last."""
    screens: dict[int, dict[int, Shown]] = field(default_factory=lambda: defaultdict(dict))
    """Where messages tell them: which of these lay there in each phase, by its index."""
    on_images: dict[str, list[Area]] = field(default_factory=lambda: defaultdict(list))
    on_screen: dict[int, list[Area]] = field(default_factory=lambda: defaultdict(list))
    named: dict[int, list[dict[str, Any]]] = field(default_factory=dict)
    """The rows of each trial's areas that are known only by name."""
    frames: list[pd.DataFrame] = field(default_factory=list)
    """Rows of the table of that name."""

    def add_image(self, name: str, beside: Path | None = None) -> str:
        """Look for an image among the user's, then `beside` a recording, and return its ID."""
        image, file = name.replace("\\", "/"), None
        if self.folder and (found := self.folder.find(name, "--images")):
            image, file = found, self.folder.root / found
        elif beside and image not in self.images:
            file = find_beside(beside, name)
        if image not in self.images:
            self.images[image] = {"image": image} | (self._described(file) if file else {})
        return image

    def phases_of(self, row: int) -> pd.DataFrame:
        """A trial's measured phases, in order of time."""
        own = self.phases.iloc[self._phase_rows[tuple(self.trials.loc[row, TRIAL_KEY])]]
        return own[own["is_measured"]] if own["is_measured"].any() else own[-1:]

    @cached_property
    def _phase_rows(self) -> dict[Any, np.ndarray]:
        return self.phases.groupby(TRIAL_KEY).indices

    def size_px(self, image: str) -> tuple[float, float] | None:
        row = self.images[image]
        return (row["width_px"], row["height_px"]) if "width_px" in row else None

    def tables(self) -> dict[str, pd.DataFrame]:
        """The trials, with their stimulus and set of areas, and the tables that these refer to."""
        trials, phases = self.trials.copy(), self.phases.copy()
        placements = self._placements(trials, phases)
        aois = [
            _area_row(area) | {"image": image}
            for image, areas in self.on_images.items()
            for area in named_apart(areas)
        ]
        aois += self._sets(trials)
        areas = pd.DataFrame(aois)
        own = areas.columns.difference(list(TABLES["aois"]))
        areas[own] = areas[own].convert_dtypes()  # Whole numbers stay whole beside empty cells.
        images = pd.DataFrame(list(self.images.values()))
        return {
            "trials": trials,
            "phases": phases,
            "images": images,
            "placements": placements,
            "aois": areas,
            "frames": pd.concat([pd.DataFrame(), *self.frames]),
        }

    def _described(self, file: Path) -> dict[str, Any]:
        if file.suffix.lower() in VIDEO_SUFFIXES:
            return self._described_video(file)
        if fault := inspect_photo(file).fault:
            self.note(f"{file}: {fault}. The dataset goes without this image.")
            return {}
        thumbnail, (width_px, height_px) = load_photo(file, _THUMBNAIL)
        measures = {"width_px": width_px, "height_px": height_px}
        return measures | {"file": str(file.resolve()), "luminance": mean_luminance(thumbnail)}

    def _described_video(self, file: Path) -> dict[str, Any]:
        try:
            (width_px, height_px), rate_hz, duration_ms, _ = inspect_video(file)
        except InputError as error:
            self.note(f"{error} The dataset goes without this video.")
            return {}
        facts = {"frame_rate_hz": rate_hz or float("nan"), "duration_ms": duration_ms}
        size = {"width_px": width_px, "height_px": height_px}
        return facts | size | {"video_file": str(file.resolve())}

    def _placements(self, trials: pd.DataFrame, phases: pd.DataFrame) -> pd.DataFrame:
        """A stimulus is one arrangement, so another arrangement under its name gets a number.

        Of a trial's several screens, the one that was up longest is its stimulus.
        """
        arrangements: dict[str, list[Shown]] = defaultdict(list)
        stimuli, of_phases, targets = trials["stimulus"].to_dict(), {}, {}
        rows: list[dict[str, object]] = []

        def named(shown: Shown, given: str | None = None) -> str:
            name = " + ".join(image for image, _ in shown) if pd.isna(given) else str(given)
            if is_new := shown not in arrangements[name]:
                arrangements[name].append(shown)
            number = arrangements[name].index(shown) + 1
            name = name if number == 1 else f"{name} ({number})"
            common = {"stimulus": name, "is_target": len(shown) == 1 or None}
            rows.extend(common | {"image": i} | rect._asdict() for i, rect in shown if is_new)
            return name

        for trial, whole in ((t, shown) for t, shown in self.shown.items() if shown):
            screens = {phase: own for phase, own in self.screens[trial].items() if own}
            longest = max(screens, key=phases["duration_ms"].get, default=None)
            main = whole if longest is None else screens[longest]
            stimuli[trial] = named(main, stimuli[trial])
            if len(main) == 1:
                targets[trial] = main[0][0]
            for phase, own in screens.items() if len(self.screens[trial]) > 1 else ():
                of_phases[phase] = stimuli[trial] if own == main else named(own)
        phases["stimulus"] = pd.Series(of_phases, dtype="str")
        if varied := [name for name, own in arrangements.items() if len(own) > 1]:
            self.note(
                f"Some stimuli were not always arranged alike: {some(varied, 3)}. Each further "
                "arrangement is a stimulus of its own, with (2) or the like after its name."
            )
        trials["stimulus"] = pd.Series(stimuli, dtype="str")
        trials["target_image"] = trials["target_image"].fillna(pd.Series(targets, dtype="str"))
        return pd.DataFrame(rows)

    def _sets(self, trials: pd.DataFrame) -> list[dict[str, Any]]:
        """A set is named by its content, so it keeps its name from one import to the next."""
        names: dict[tuple, str] = {}
        sets, rows = {}, []
        for trial in sorted({*self.on_screen, *self.named}):
            areas = named_apart(self.on_screen[trial])
            placed = [a for image, _ in self.shown[trial] for a in self.on_images.get(image, ())]
            named = _without_drawn(self.named.get(trial, []), [*areas, *placed])
            content = tuple(areas), repr(named)
            if content not in names and (areas or named):
                own = [*map(_area_row, areas), *named]
                names[content] = "set-" + hashlib.sha256(repr(own).encode()).hexdigest()[:10]
                rows += [row | {"aoi_set": names[content]} for row in own]
            sets[trial] = names.get(content)
        trials["aoi_set"] = trials["aoi_set"].fillna(pd.Series(sets, dtype="str"))
        return rows


class Names:
    """Finds a stimulus or an image in any letter case, with or without folder and ending."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for name in dict.fromkeys(names):
            for key in dict.fromkeys(_keys(name)):
                self._by_key[key].append(name)

    def matches(self, name: str) -> list[str]:
        return next(filter(None, map(self._by_key.get, _keys(name))), [])


def find_beside(folder: Path, name: str) -> Path | None:
    """A file that a recording names. A path from another computer counts only by its last part."""
    path = PureWindowsPath(name)
    places = [*([] if path.anchor else [folder.joinpath(*path.parts)]), folder / path.name]
    try:
        return next((place for place in places if place.is_file()), None)
    except (OSError, ValueError):
        return None


def open_folder(path: Path) -> SourceFolder:
    if not path.is_dir():
        raise InputError(f"--images {path}: this is no folder. Name the folder of the images.")
    folder = SourceFolder(path, with_videos=True)
    if not folder.images:
        raise InputError(f"--images {path}: it holds no images. Name the folder that does.")
    return folder


def _without_drawn(named: list[dict[str, Any]], drawn: list[Area]) -> list[dict[str, Any]]:
    """Of the areas that a source names, those that have no outline from another source."""
    names = {area.name for area in drawn}
    has_words = any(area.category == WORD for area in drawn)
    return [
        row for row in named if row["aoi"] not in names and not (has_words and "category" in row)
    ]


def _keys(name: str) -> tuple[str, str, str]:
    path = PureWindowsPath(name.casefold())
    has_ending = path.suffix[1:].isalpha() or path.suffix in VIDEO_SUFFIXES
    return name, path.name, path.stem if has_ending else path.name


def _area_row(area: Area) -> dict[str, Any]:
    points = " ".join(f"{x:g} {y:g}" for x, y in area.points_px) or None
    return area.model_dump(exclude={"name"}) | {"aoi": area.name, "points_px": points}
