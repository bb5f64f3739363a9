"""A few trials or one image at a time, of a study or a dataset of any size."""

import os
from collections.abc import Sequence
from concurrent.futures import Future, wait
from pathlib import Path
from threading import Lock, Thread
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL.Image import DecompressionBombError, Image
from pydantic import BaseModel

from analysis.dataset.browsing import LARGE_TABLES, Events
from analysis.dataset.drawn_areas import DRAWN_FILE, read_drawings, save_drawing
from analysis.dataset.exclusions import EXCLUDED_FILE, GAZE_FILE
from analysis.dataset.layout import BOX
from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.tables import Dataset
from analysis.features.exclusion import loss_of_eye, trial_accuracy
from analysis.settings import MeasuringSettings
from protocols.display.settings import Appearance
from protocols.quality import Quality
from stimuli_tools.catalogue import CATALOGUE_FILE, Area
from stimuli_tools.clips import has_sound
from stimuli_tools.common.corrections import CORRECTIONS_FOLDER
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import PACKAGE_FILE
from stimuli_tools.common.settings import load_toml
from stimuli_tools.common.workers import Workers
from stimuli_tools.drawings import Drawings, name_of_replaced, text_hash
from stimuli_tools.geometry import Rect
from stimuli_tools.sources.photos import load_photo
from study.browsing.areas import AreaChange, ChangeOutcome, merged
from study.browsing.media import Motion, OpenVideos, as_wav, motion_of
from study.browsing.snapshot import Snapshot
from study.extensions import is_study_itself
from study.folder import STUDY_FILE, find_study, lock_in

MAX_SIDE_PX = 2560
_DECODING = Lock()
"""Pillow's limit of size is not made for threads."""


class BrowserSettings(BaseModel):
    """What is read of study.toml. No extension runs for it."""

    title: str = ""
    appearance: Appearance = Appearance()
    quality: Quality = Quality()
    analysis: MeasuringSettings = MeasuringSettings()


class ImageAreas(NamedTuple):
    """An image, and its areas as they are now."""

    size_px: tuple[float, float]
    """The size in whose pixels the areas are given."""
    size_deg: tuple[float, float] | None
    """Where it is shown smallest, or else in its own size. None if the screen is unknown."""
    has_file: bool
    """Whether `Browser.picture` can give it."""
    is_private: bool | None
    """Its stored label, which a new area takes over."""
    areas: list[Area]
    """The drawn ones, or else those that it came with. Each keyframe is one."""
    duration_ms: float | None = None
    """Its length, if it is a video."""
    frame_rate_hz: float | None = None
    """Its frames a second, if it is a video."""


class Scene(NamedTuple):
    """What some trials had in common in one measured step, with their gaze."""

    step: str
    """The step's name."""
    phase: str
    """The name that the events and samples carry."""
    items: pd.DataFrame
    """Each item's ``image`` and box on the screen, from the lowest to the topmost."""
    areas: list[Area]
    """In pixels of the screen."""
    fixations: pd.DataFrame
    """Of the eye that is measured, with the lines of `fixation_table` if there are words. Among
    them are the short pieces of each pursuit, with ``is_pursuit``."""
    n_lines: int
    """Of its longest text."""
    screen_px: Rect
    """The screen. If its size is unknown, the box around the items, or else the fixations."""
    frame_px: Rect
    """What a heat map covers: the box around the items, or the screen if they move."""
    motion: Motion | None = None
    """For a single trial in which something moved or a video played."""


class Browser:
    """Opens a study or a dataset at once, and reads again whatever changes on disk.

    Parameters
    ----------
    path
        The folder of a study, which need not have been exported, or of a dataset.

    Examples
    --------
    >>> import study
    >>> browser = study.Browser("my-study")
    >>> len(browser.select(browser.outline().trials.head(2)).trials)
    2
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path, self._study = Path(path), find_study(Path(path))
        self._data = self._study.data if self._study else self._path
        self._settings = BrowserSettings()
        if self._study:
            self._settings = load_toml(self.home / STUDY_FILE, BrowserSettings)
        self._lock, self._videos = Lock(), OpenVideos()
        self._stamps: tuple[str, str] = "", ""
        self._snapshot: Snapshot
        self._quality: tuple[Events, Future[pd.DataFrame]] | None = None
        if not self._study:
            self._now()  # A wrong path is refused at once. A study's session can always be watched.

    @property
    def home(self) -> Path:
        """The folder that holds the corrections: the study's, or else the dataset's."""
        return self._study.root if self._study else self._path

    @property
    def is_study(self) -> bool:
        """Whether the data belong to a study."""
        return self._study is not None

    @property
    def may_export(self) -> bool:
        """Whether the study's own folder was named. Only that may run its extensions."""
        return is_study_itself(self._path)

    @property
    def is_measuring(self) -> bool:
        """Whether `quality` is still at work in the background."""
        return self._quality is not None and not self._quality[1].done()

    @property
    def settings(self) -> BrowserSettings:
        """The ``title``, ``appearance``, ``quality`` and ``analysis`` of study.toml."""
        return self._settings

    def revisions(self) -> dict[str, str]:
        """Tell cheaply whether anything has changed.

        Returns
        -------
        dict
            For ``trials`` and for ``areas``, a text that changes whenever they may have.
        """
        trials = hash(self._stamps_now())
        return {"trials": str(trials), "areas": _stamp([self.home / DRAWN_FILE])}

    def outline(self) -> Dataset:
        """Read the small tables.

        Returns
        -------
        Dataset
            With today's exclusions, but without events, messages and drawn areas.
        """
        return self._now().outline

    def quality(self, wait_s: float | None = None) -> pd.DataFrame | None:
        """Judge each trial as the report does. That reads all samples, in the background.

        Parameters
        ----------
        wait_s
            How long to wait for it. By default, until it is done.

        Returns
        -------
        pandas.DataFrame or None
            The trial key, the measured ``eye``, and its ``accuracy_deg`` and ``data_loss``.
            None if it is not done yet.
        """
        now = self._now()
        with self._lock:
            if self._quality is None or self._quality[0] is not now.events:
                self._quality = now.events, Future()
                Thread(target=self._judge, args=(now, self._quality[1]), daemon=True).start()
            future = self._quality[1]
        return future.result() if wait([future], wait_s).done else None

    def select(self, trials: pd.DataFrame) -> Dataset:
        """Read some trials, far more quickly than `load_dataset` reads all.

        Parameters
        ----------
        trials
            A table with their keys.

        Returns
        -------
        Dataset
            With every correction. Its events have only their times, and fixations their places.
        """
        data = self._now().select(trials[TRIAL_KEY], self.home)
        if data.trials.empty:
            raise InputError("The dataset has no such trial. It may have been made again since.")
        return data

    def scenes(self, data: Dataset) -> list[Scene]:
        """Tell what was on the screen, and where gaze went.

        Parameters
        ----------
        data
            Some trials, as from `select`.

        Returns
        -------
        list of Scene
            One for each measured step. Where rigs showed a stimulus at different sizes, gaze is
            scaled to the commonest, as in `analysis.plot.heatmap`.
        """
        from analysis.features.trial_events import TrialEvents  # The overview does not wait for it.
        from analysis.plot.scenes import ScenePlotter

        is_single = len(data.trials) == 1  # Its replay draws pursuit from the samples itself.
        workers = None if is_single else Workers()
        events = TrialEvents(data, self._settings.analysis.features, workers)
        fixations, showings, scenes = events.drawn_gaze, events.layout.showings, []
        videos = data.images.dropna(subset="video_file")["image"]
        for row in showings.drop_duplicates("recorded_phase").itertuples():
            drawn = ScenePlotter(
                events.dataset, fixations, phase=row.recorded_phase, layout=events.layout
            )
            items, areas, _ = drawn.shared(data.trials)
            own = drawn.fixations(data.trials)
            lines = (
                events.words.loc[events.words["scene"] == row.scene, "line"]
                if "line" in own
                else []
            )
            n_lines = int(np.nanmax([0, *lines]))
            moves = events.layout.moves[row.scene] or items["image"].isin(videos).any()
            motion = motion_of(events.layout, row.Index) if is_single and moves else None
            screen_px = frame_px = _screen_px(data, items)
            places_px = data.frames.loc[data.frames["phase"] == row.recorded_phase, "x_px"]
            if len(items) and places_px.isna().all():
                frame_px = Rect.around(items[BOX])
            shown = items, areas, own, n_lines, screen_px, frame_px, motion
            scenes.append(Scene(row.phase, row.recorded_phase, *shown))
        return scenes

    def sounds(self, data: Dataset) -> pd.DataFrame:
        """Tell what could be heard in one trial.

        Parameters
        ----------
        data
            The trial, as from `select`.

        Returns
        -------
        pandas.DataFrame
            Each sound's ``onset_ms`` and ``duration_ms``, with its ``tone_hz`` or the ``name``
            under which `sound` gives it. An imported video's track is taken to begin with it.
        """
        now, played = self._now(), data.sounds.merge(data.trials[TRIAL_KEY])
        played["name"] = played["file"].where(played["file"].isin(now.sound_files))
        columns = ["onset_ms", "duration_ms", "tone_hz", "name"]
        if self._study or len(played):
            return played[columns].dropna(subset=columns[2:], how="all")
        shown = data.placements.merge(data.trials[["stimulus"]].dropna())["image"]
        files = {name: now.video_files[name] for name in shown if name in now.video_files}
        tracks = data.images[data.images["image"].isin(n for n in files if has_sound(files[n]))]
        onsets_ms = (data.frames["time_ms"] - data.frames["video_ms"]).groupby(data.frames["image"])
        onset_ms = tracks["image"].map(onsets_ms.median()).astype(float).fillna(0)
        return tracks.assign(name=tracks["image"], onset_ms=onset_ms).reindex(columns=columns)

    def sound(self, name: str) -> bytes:
        """Read a sound.

        Parameters
        ----------
        name
            As `sounds` gives it.

        Returns
        -------
        bytes
            A WAV file that holds only its samples.
        """
        now = self._now()
        file = now.sound_files.get(name) or now.video_files.get(name)
        if file is None:
            raise InputError(f"There is no file of the sound '{name}'.")
        return as_wav(file, is_video=name not in now.sound_files)

    def images(self) -> pd.DataFrame:
        """List what can be drawn on. In a study, that includes images that nobody has seen yet.

        Returns
        -------
        pandas.DataFrame
            Each ``image``, the number of its ``areas``, and their ``categories``.
        """
        now, drawings = self._now(), Drawings(read_drawings(self.home))
        came_with = (
            now.stimuli.aois.drop_duplicates(["image", "aoi"])
            .groupby("image")["category"]
            .agg(list)
        )
        rows = []
        for image, target in now.drawables.items():
            drawn = drawings.areas_for(image, target)
            by_name = {area.name: area.category for area in drawn or ()}
            kinds = came_with.get(image, []) if drawn is None else list(by_name.values())
            rows.append((image, len(kinds), set(filter(pd.notna, kinds))))
        return pd.DataFrame(rows, columns=["image", "areas", "categories"])

    def has_file(self, image: str) -> bool:
        """Tell whether `picture` can give an image.

        Parameters
        ----------
        image
            Its name.

        Returns
        -------
        bool
            Whether its file is on this machine and, in a study, among the study's own.
        """
        now = self._now()
        return image in now.image_files or image in now.video_files

    def picture(self, image: str, time_ms: float | None = None) -> Image:
        """Read an image's pixels.

        Parameters
        ----------
        image
            Its name.
        time_ms
            For a video: the time in it whose frame is wanted. By default the first.

        Returns
        -------
        PIL.Image.Image
            Upright, in RGB, without metadata, and at most 2,560 pixels each way.
        """
        if not self.has_file(image):
            raise InputError(f"There is no file of the image '{image}'.")
        now = self._now()
        if image in now.video_files and (time_ms is not None or image not in now.image_files):
            if not 0 <= (time_ms or 0) < 1e9:
                raise InputError(f"A video has no frame at {time_ms} ms.")
            return self._videos.frame(now.video_files[image], time_ms or 0)
        return read_picture(now.image_files[image])

    def areas(self, image: str) -> ImageAreas:
        """Read an image's areas.

        Parameters
        ----------
        image
            Its name.

        Returns
        -------
        ImageAreas
            They, and its size.
        """
        now = self._now()
        original, images = now.original(image), now.stimuli.images
        drawn = Drawings(read_drawings(self.home)).areas_for(image, original)
        private = images.loc[images["image"] == image, "is_private"].dropna()
        size_px = original.size_px or (0, 0)
        video = images.loc[images["image"] == image, ["duration_ms", "frame_rate_hz"]].dropna()
        return ImageAreas(
            size_px,
            _size_deg(now.stimuli, image, np.array(size_px)),
            self.has_file(image),
            bool(private.iloc[0]) if len(private) else None,
            list(original.areas) if drawn is None else drawn,
            *video[:1].to_numpy().ravel().tolist(),
        )

    def change_areas(self, image: str, changes: Sequence[AreaChange]) -> list[ChangeOutcome]:
        """Add, change or delete areas, and save them in ``drawn-areas.csv``. The others stay.

        Parameters
        ----------
        image
            Its name.
        changes
            Pairs of an area as `areas` gave it, and as it shall be. None as the first adds an
            area, and as the second deletes one.

        Returns
        -------
        list of ChangeOutcome
            One for each change.
        """
        with lock_in(self.home, "areas"):
            original, before = self._now().original(image), self.areas(image)
            areas, outcomes = merged(before.areas, changes, before.size_px)
            if areas != before.areas:
                drawings = Drawings(read_drawings(self.home))
                name = drawings.name_for(image, original)
                if name is None and image in drawings.by_name:
                    name = name_of_replaced(image, original.source_hash)
                drawing = original._replace(areas=areas)
                if name is None or not Drawings({name: drawing}).name_for(image, original):
                    name = image  # A text whose words are edited leaves other screens' rows.
                if not original.source_hash:
                    drawing = drawing._replace(source_hash=text_hash(original))
                    if name != image and drawings.by_name[name].source_hash != drawing.source_hash:
                        name = image  # Rows that were found by words may be another text's.
                renamed = {
                    old.name: outcome.stored.name
                    for (old, _), outcome in zip(changes, outcomes, strict=True)
                    if old and outcome.stored
                }
                save_drawing(self.home, name, drawing, renamed)
        return outcomes

    def _now(self) -> Snapshot:
        with self._lock:
            stamps = self._stamps_now()
            if stamps != self._stamps:
                is_same = stamps[0] == self._stamps[0]
                events = self._snapshot.events if is_same else Events(self._data)
                self._snapshot, self._stamps = (
                    Snapshot.read(self._data, self._study, events),
                    stamps,
                )
            return self._snapshot

    def _stamps_now(self) -> tuple[str, str]:
        """Of the files that measures come from, and of the others but the drawn areas."""
        measured = [*LARGE_TABLES, "trials", "phases", "calibrations"]
        names = (PACKAGE_FILE, EXCLUDED_FILE, GAZE_FILE, "aois.csv", "placements.csv")
        others = [self._data / name for name in names]
        if self._study:
            others += [
                self._study.stimuli / CATALOGUE_FILE,
                *filter(None, [self._study.areas_table()]),
            ]
            others += sorted(self._study.sessions.glob(f"*/{CORRECTIONS_FOLDER}/*.json"))
        return _stamp([self._data / f"{name}.csv" for name in measured]), _stamp(others)

    def _judge(self, now: Snapshot, future: Future[pd.DataFrame]) -> None:
        """One participant at a time, so that memory stays low."""
        try:
            judged = [
                now.outline.trials[:0].reindex(
                    columns=[*TRIAL_KEY, "eye", "accuracy_deg", "data_loss"]
                )
            ]
            for _, trials in now.outline.trials.groupby("participant"):
                judged.append(self._quality_of(now.select(trials[TRIAL_KEY], self.home)))
            future.set_result(pd.concat(judged, ignore_index=True))
        except Exception as error:
            future.set_exception(error)

    def _quality_of(self, data: Dataset) -> pd.DataFrame:
        from analysis.features.trial_events import TrialEvents

        events = TrialEvents(data, self._settings.analysis.features, Workers())
        trials = events.dataset.trials.join(events.samples.quality["eye_data_loss"])
        return trials[TRIAL_KEY].assign(
            eye=events.eye,
            accuracy_deg=trial_accuracy(trials, events.eye, data.calibrations),
            data_loss=loss_of_eye(trials),
        )


def read_picture(file: Path) -> Image:
    try:
        with _DECODING:
            return load_photo(file, Rect(0, 0, MAX_SIDE_PX, MAX_SIDE_PX))[0]
    except DecompressionBombError:
        raise InputError(f"{file} is too large to show. Save a smaller copy.") from None


def _screen_px(data: Dataset, items: pd.DataFrame) -> Rect:
    width_px, height_px = data.resolutions_px().max(axis=0)
    if not np.isnan(width_px):
        return Rect(0, 0, width_px, height_px)
    if len(items):
        return Rect.around(items[BOX])
    looks = data.fixations[["x_px", "y_px"]].dropna()
    with_margin = (looks - 50).assign(width_px=100, height_px=100)
    return Rect.around(with_margin) if len(looks) else Rect(0, 0, 1024, 768)


def _size_deg(data: Dataset, image: str, size_px: np.ndarray) -> tuple[float, float] | None:
    # Where sessions had different screens, the last one's serves for drawing.
    screen = data.info.screen or next(filter(None, data.screens()[::-1]), None)
    if screen is None:
        return None
    placed = data.placements[data.placements["image"] == image].dropna(subset=BOX)
    own = Rect(*(screen.centre_px - size_px / 2), *size_px)
    return screen.size_deg(
        Rect(*placed.sort_values("width_px")[BOX].iloc[0]) if len(placed) else own
    )


def _stamp(files: list[Path]) -> str:
    stats = (file.stat() if file.exists() else None for file in files)
    return str([stat and (stat.st_mtime_ns, stat.st_size, stat.st_ino) for stat in stats])
