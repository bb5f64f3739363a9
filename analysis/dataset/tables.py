"""A tidy dataset in memory."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from analysis.dataset import selection
from analysis.dataset.layout import Layout
from analysis.dataset.migrations import migrate_tables
from analysis.dataset.sample_files import read_samples, read_trial_samples, shifted, shifts_of
from analysis.dataset.schema import DTYPE_OF_TYPE, FORMAT_VERSION, TABLES, TRIAL_KEY
from analysis.dataset.screens import by_screen, screens_of
from stimuli_tools.common.errors import InputError, counted, some
from stimuli_tools.common.settings import Scale
from stimuli_tools.geometry import Screen


class DatasetInfo(BaseModel, frozen=True):
    """What the tables do not say."""

    format_version: int = FORMAT_VERSION
    title: str = "gazelab dataset"
    identity: str | None = None
    """Travels with the dataset when it is copied, renamed or made again. Saving gives it one."""
    simulated: bool = False
    screen: Screen | None = None
    """The screen of all trials. None if it is unknown, or if they had different ones:
    `Dataset.screens` and `Dataset.to_deg` know each trial's own."""
    resolution_px: tuple[int, int] | None = None
    """Width and height, which a recording may give even where `screen` is unknown. None if
    the trials had different ones."""
    scale: Scale = Scale()
    rating_of: str = "unspecified"
    """What `rating` rates, as the study or the import declared it."""
    equipment: dict[str, str] = {}
    """What is known of: model, software, technology, head_restraint, lighting, calibration,
    pupil_measure (area or diameter), latency."""
    provenance: dict[str, Any] = {}
    """How it was made: command, versions, input files, and the event settings under `events`."""
    design_changes: dict[int, tuple[str, ...]] = {}
    """For each design version after the first, in plain words: how it differs from the last."""
    sources: dict[str, str] = Field({}, exclude=True)
    """For a study's dataset: a stamp of each file that it was made from, by its path there.
    Only the study's own ``data`` stores them."""
    replaced_areas: dict[str, list[dict[str, Any]]] = Field({}, exclude=True)
    """For each image with drawn areas, the rows of ``aois`` that it came with. They return when the
    drawn ones are deleted. Only a folder that the drawn areas belong to stores them."""
    origins: dict[str, dict[str, str]] = {}
    """How each column's values came about, by table, which decides what may be shared."""
    notes: tuple[str, ...] = ()
    """What a reader of the results should know."""


@dataclass(frozen=True, repr=False)
class Dataset:
    """The tables of a study. Each has all of its columns, empty where nothing is known.

    The tables are pandas DataFrames. Their order and index mean nothing, except that events without
    a ``start_ms`` are taken in the order of their rows.

    Examples
    --------
    >>> import analysis
    >>> data = analysis.example_dataset()
    >>> data.trials.groupby("condition").size().to_dict()
    {'cluttered': 48, 'plain': 48}
    """

    info: DatasetInfo
    """What the tables do not say, such as the title and whether the data are simulated."""
    participants: pd.DataFrame
    """A row a participant, with their answers to the questionnaire."""
    trials: pd.DataFrame
    """A row a trial, with its conditions, its answers and its screen."""
    images: pd.DataFrame
    """A row for each image, text or shape that was shown, with its file and size."""
    image_attributes: pd.DataFrame
    """A row for each label of an image."""
    aois: pd.DataFrame
    """A row an area of interest, in pixels of its image or else of the screen."""
    placements: pd.DataFrame
    """A row for each item of each stimulus: where on the screen it lay."""
    fixations: pd.DataFrame
    """A row for each fixation, eye and phase."""
    saccades: pd.DataFrame
    """A row for each saccade, eye and phase."""
    blinks: pd.DataFrame
    """A row for each blink, eye and phase."""
    calibrations: pd.DataFrame
    """A row for each target and eye of each validation."""
    sample_files: Mapping[str, Path] = field(default_factory=dict)
    """The Parquet file of each participant who has samples."""
    folder: Path = Path()
    """What the paths in ``images.file`` are relative to."""
    messages: pd.DataFrame = field(default_factory=lambda: conform("messages", pd.DataFrame()))
    """A row for each message that was logged during a trial."""
    is_selection: bool = False
    """The sample files may hold trials that are no part of this dataset."""
    phases: pd.DataFrame = field(default_factory=lambda: conform("phases", pd.DataFrame()))
    """A row for each step of each trial. A trial without any has one measured phase, stimulus."""
    frames: pd.DataFrame = field(default_factory=lambda: conform("frames", pd.DataFrame()))
    """A row for each flip and each item that moves or is a video: its place, and its frame."""
    sounds: pd.DataFrame = field(default_factory=lambda: conform("sounds", pd.DataFrame()))
    """A row for each sound that was played, with its onset."""
    pursuits: pd.DataFrame = field(default_factory=lambda: conform("pursuits", pd.DataFrame()))
    """A row for each smooth pursuit, eye and phase. A catch-up saccade ends one."""

    def __repr__(self) -> str:
        tasks = self.trials["task"].value_counts().sort_index()
        people = pd.concat([self.participants["participant"], self.trials["participant"]])
        own = [
            c
            for name in ("participants", "trials")
            for c in self.tables[name]
            if c not in TABLES[name]
        ]
        lines = [
            f"Dataset {self.info.title!r}" + (" (simulated)" if self.info.simulated else ""),
            f"{counted(people.nunique(), 'participant')}, {counted(len(self.trials), 'trial')}: "
            + _some([f"{task} {count:,}" for task, count in tasks.items()]),
            f"{len(self.fixations):,} fixations, {len(self.saccades):,} saccades, "
            f"{len(self.blinks):,} blinks; "
            f"samples of {counted(len(self.sample_files), 'participant')}",
            f"{len(self.images):,} images, {len(self.aois):,} areas",
            f"Your columns: {_some(own)}",
        ]
        if self.info.notes:
            lines.append(f"Notes on how it was made: {len(self.info.notes)}, in info.notes")
        return "\n  ".join(lines)

    @classmethod
    def from_tables(
        cls,
        info: DatasetInfo,
        tables: Mapping[str, pd.DataFrame],
        sample_files: Mapping[str, Path] | None = None,
        folder: Path = Path(),
    ) -> "Dataset":
        """Build a dataset from whichever tables and columns there are.

        Parameters
        ----------
        info
            Its description. Tables of an earlier ``format_version`` are migrated.
        tables
            By their names. A table or column that is missing will be empty.
        sample_files
            The Parquet file of each participant who has samples.
        folder
            What the paths in ``images.file`` are relative to.

        Returns
        -------
        Dataset
            With every table in the schema's columns and types.

        Examples
        --------
        >>> import analysis
        >>> data = analysis.example_dataset()
        >>> len(analysis.Dataset.from_tables(data.info, {"trials": data.trials}).fixations)
        0
        """
        tables = migrate_tables(tables, info.format_version)
        info = info.model_copy(update={"format_version": FORMAT_VERSION})
        whole = {name: conform(name, tables.get(name, pd.DataFrame())) for name in TABLES}
        info = _with_shared_screen(info, whole["trials"])
        return cls(info=info, sample_files=sample_files or {}, folder=folder, **whole)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in TABLES}

    def samples(
        self, participant: str, columns: Sequence[str] | None = None
    ) -> pd.DataFrame | None:
        """Read one participant's samples.

        Parameters
        ----------
        participant
            Their ID.
        columns
            Read only these beside the trial key, as far as the file has them.

        Returns
        -------
        pandas.DataFrame or None
            A row a sample, of this dataset's trials. None if the participant has no samples.

        Examples
        --------
        >>> import analysis
        >>> analysis.load_dataset("my-study").samples("sim001", ["time_ms"]).columns.tolist()
        ['participant', 'task', 'trial', 'time_ms']
        """
        path = self.sample_files.get(participant)
        if path is None:
            return None
        samples = shifted(read_samples(path, columns), shifts_of(self.trials, participant))
        if self.is_selection:
            return samples[selection.of_trials(samples, self.trials)].reset_index(drop=True)
        return samples

    def trial_samples(self, participant: str, task: str, trial: int) -> pd.DataFrame | None:
        """Read one trial's samples, and little else of their file.

        Parameters
        ----------
        participant, task, trial
            The trial's key.

        Returns
        -------
        pandas.DataFrame or None
            A row a sample in order of time, without the key. None if the trial has no samples.

        Examples
        --------
        >>> import analysis
        >>> data = analysis.load_dataset("my-study")
        >>> "time_ms" in data.trial_samples("sim001", "search", 1)
        True
        """
        path, row = self.sample_files.get(participant), self._trial(participant, task, trial)
        samples = None if path is None or row.empty else read_trial_samples(path, task, trial)
        return None if samples is None else shifted(samples, shifts_of(row, participant))

    def screens(self) -> list[Screen | None]:
        """The screen on which each trial was shown.

        Returns
        -------
        list
            A `Screen` for each row of ``trials``, or None where its size or distance is unknown.

        Examples
        --------
        >>> import analysis
        >>> {screen.distance_mm for screen in analysis.example_dataset().screens()}
        {700.0}
        """
        return screens_of(self.trials, self.info.screen)

    def screen_of(self, participant: str, task: str, trial: int) -> Screen | None:
        """The screen on which one trial was shown.

        Parameters
        ----------
        participant, task, trial
            The trial's key.

        Returns
        -------
        Screen or None
            None if its size or distance is unknown.

        Examples
        --------
        >>> import analysis
        >>> analysis.example_dataset().screen_of("p01", "viewing", 3).width_px
        1920
        """
        row = self._trial(participant, task, trial)
        if row.empty:
            raise InputError(f"The dataset has no trial {trial} of '{task}' of '{participant}'.")
        return screens_of(row, self.info.screen)[0]

    def resolutions_px(self) -> np.ndarray:
        """The size in pixels of each trial's screen.

        Returns
        -------
        numpy.ndarray
            A row for each row of ``trials``, with width and height. NaN where they are unknown.

        Examples
        --------
        >>> import analysis
        >>> analysis.example_dataset().resolutions_px()[0]
        array([1920., 1080.])
        """
        screen = self.info.screen
        usual_px = (screen.width_px, screen.height_px) if screen else self.info.resolution_px
        own = self.trials.reindex(columns=["screen_width_px", "screen_height_px"])
        own_px = own.to_numpy(float, na_value=np.nan)
        return np.where(np.isnan(own_px), usual_px or np.nan, own_px)

    def to_deg(
        self, table: pd.DataFrame, x: str = "x_px", y: str = "y_px"
    ) -> tuple[np.ndarray, np.ndarray]:
        """Convert positions to visual angles, each with the screen of its own trial.

        Parameters
        ----------
        table
            Any table with the trial key, such as ``fixations`` or a participant's samples.
        x, y
            Its columns of positions, in pixels from the top left.

        Returns
        -------
        tuple of numpy.ndarray
            Degrees to the right of and below the centre. NaN where the screen is unknown.

        Examples
        --------
        >>> import analysis
        >>> data = analysis.example_dataset()
        >>> x_deg, y_deg = data.to_deg(data.fixations)
        >>> len(x_deg) == len(data.fixations)
        True
        """
        points_px = table[[x, y]].to_numpy(float, na_value=np.nan)
        x_deg, y_deg = np.full((2, len(table)), np.nan)
        for screen, rows in by_screen(table, self.trials, self.info.screen):
            if screen:
                x_deg[rows], y_deg[rows] = screen.to_deg(*points_px[rows].T)
        return x_deg, y_deg

    def screen_areas(self) -> pd.DataFrame:
        """What lay where and when, in pixels of the screen.

        Returns
        -------
        pandas.DataFrame
            A row for each area in each measured phase of each trial: the trial key; ``phase``, with
            its ``onset_ms`` and ``duration_ms``; what `area_table` says of the area; its ``shape``
            and a polygon's ``points_px``; then the further columns of your table of areas. An area
            of several parts, such as a region of words, has a row for each. The box is empty where
            only the area's name is known. Where something moves there is a ``time_ms``, from
            stimulus onset, and a row for each flip or keyframe at which an area has a new place.

        Examples
        --------
        >>> import analysis
        >>> areas = analysis.example_dataset().screen_areas()
        >>> areas[["phase", "aoi", "shape", "x_px", "y_px"]].head(2)
              phase   aoi      shape    x_px   y_px
        0  stimulus  disc    ellipse   510.0  290.0
        1  stimulus  sign  rectangle  1060.0  590.0
        """
        return Layout(self.tables).table()

    def select(self, trials: str | pd.Series | pd.DataFrame) -> "Dataset":
        """Return a dataset of some trials, with every table following.

        Parameters
        ----------
        trials
            A condition on the columns of the trials and their participants, as
            `pandas.DataFrame.query` takes it, with ``@name`` for a variable of yours. A trial
            without a ``kind`` counts as main. Or a table with the keys of the trials to keep, such
            as some rows of `trial_table`. Or True or False for each row of ``trials``.

        Returns
        -------
        Dataset
            Those trials, with their participants, events, samples, images and areas.

        Examples
        --------
        >>> import analysis
        >>> data = analysis.example_dataset()
        >>> some = data.select("condition == 'plain' and participant <= 'p02'")
        >>> len(some.participants), len(some.trials), len(some.images), len(some.fixations)
        (2, 12, 6, 96)
        """
        if isinstance(trials, str):
            caller = sys._getframe(1)
            kept = selection.matching(self.tables, trials, {**caller.f_globals, **caller.f_locals})
        elif isinstance(trials, pd.Series):
            kept = selection.marked(self.trials, trials)
        else:
            kept = selection.of_trials(self.trials, trials)
        tables = selection.restrict_to_trials(self.tables, self.trials[kept])
        people = set(tables["trials"]["participant"])
        files = {name: path for name, path in self.sample_files.items() if name in people}
        info = _with_shared_screen(self.info, tables["trials"])
        return replace(self, info=info, sample_files=files, is_selection=True, **tables)

    def excluded_by_hand(self) -> pd.Series:
        """Tell which trials the operator excluded, singly or with their participant.

        Returns
        -------
        pandas.Series
            True or False for each row of ``trials``. The limits of quality are not applied here:
            `trial_table` does that.

        Examples
        --------
        >>> import analysis
        >>> data = analysis.example_dataset()
        >>> len(data.select(~data.excluded_by_hand()).trials)
        96
        """
        people = self.participants
        excluded = people.loc[people["excluded"].fillna(False), "participant"]
        return self.trials["participant"].isin(excluded) | self.trials["operator_exclusion"].notna()

    def in_order(self) -> "Dataset":
        """Sort each table by its key.

        Returns
        -------
        Dataset
            The same rows in an order that depends only on their content, indexed from 0.
        """
        return replace(self, **{n: selection.in_order(n, t) for n, t in self.tables.items()})

    def noting(self, *notes: str) -> "Dataset":
        """Add to ``info.notes``.

        Parameters
        ----------
        notes
            Sentences for the reader of the results. One that is there already is not repeated.

        Returns
        -------
        Dataset
            A copy that has them.
        """
        together = tuple(dict.fromkeys([*self.info.notes, *notes]))
        return replace(self, info=self.info.model_copy(update={"notes": together}))

    def image_files(self) -> dict[str, Path]:
        """Find the images' files.

        Returns
        -------
        dict
            The absolute path of each image whose file is on this machine.
        """
        return self._files("file")

    def video_files(self) -> dict[str, Path]:
        """Find the videos' files.

        Returns
        -------
        dict
            By the name that it has among the images, the absolute path of each video whose file is
            on this machine.
        """
        return self._files("video_file")

    def _files(self, column: str) -> dict[str, Path]:
        named = self.images.dropna(subset=column).set_index("image")[column]
        paths = {image: (self.folder / file).resolve() for image, file in named.items()}
        return {image: path for image, path in paths.items() if path.is_file()}

    def _trial(self, participant: str, task: str, trial: int) -> pd.DataFrame:
        return self.trials[(self.trials[TRIAL_KEY] == [participant, task, trial]).all(axis=1)]


def _some(names: list[str]) -> str:
    return some(str(name)[:40] for name in names) or "none"


def conform(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Give a table the schema's columns, types and order. Further columns follow them."""
    columns = TABLES[name]
    further = [column for column in table.columns if column not in columns]
    dtypes = {column: DTYPE_OF_TYPE[spec.type] for column, spec in columns.items()}
    table = table.reindex(columns=[*columns, *further]).astype(dtypes).reset_index(drop=True)
    if name == "trials" and (table["rating"].dropna() % 1 == 0).all():
        table["rating"] = table["rating"].astype("Int64")  # The levels of a scale stay whole.
    return table


def _with_shared_screen(info: DatasetInfo, trials: pd.DataFrame) -> DatasetInfo:
    """Where trials describe their own screens, the dataset states only what all of them share."""
    screens = set(screens_of(trials, info.screen))
    if screens <= {info.screen}:
        return info
    sizes_px = {(s.width_px, s.height_px) if s else info.resolution_px for s in screens}
    is_default_used = None in screens_of(trials, None)
    if is_default_used and info.screen:
        return info
    return info.model_copy(
        update={
            "screen": screens.pop() if len(screens) == 1 else None,
            "resolution_px": sizes_px.pop() if len(sizes_px) == 1 else None,
        }
    )
