"""What the user says about the files to import."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from analysis.events.settings import EventSettings
from analysis.importing.columns import ColumnMap
from analysis.importing.units import Units
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.scale import Scale
from stimuli_tools.common.settings import load_toml, validate
from stimuli_tools.geometry import Screen

DEFAULT_TASK = "imported"


@dataclass(frozen=True)
class ImportOptions:
    """Everything beside a file's content that decides how it is read."""

    columns: ColumnMap = field(default_factory=ColumnMap)
    screen: Screen | None = None
    resolution_px: tuple[int, int] | None = None
    """The screen's, or what the user gave where its physical size is unknown."""
    scale: Scale = field(default_factory=Scale)
    events: EventSettings = field(default_factory=EventSettings)
    start_message: str | None = None
    end_message: str | None = None
    equipment: dict[str, str] = field(default_factory=dict)
    """What the rig says of the equipment, which goes before what the recordings say."""
    units: Units = field(default_factory=Units)
    lost: tuple[str, ...] = ()
    """What stands for lost gaze, beside the usual marks."""
    rating_of: str | None = None
    """What the ratings rate. If None, privacy, unless some are fractional."""
    detect_anew: bool = False
    """Whether to detect fixations even in samples that come with their software's."""
    fixations_on_image: bool = False
    """Whether the table's fixations count from the corner of the image."""

    @property
    def lost_numbers(self) -> list[float]:
        texts = pd.Series(self.lost, dtype="str").str.replace(",", ".")
        return pd.to_numeric(texts, errors="coerce").dropna().tolist()


class _Rig(BaseModel):
    """The parts of rig.toml that bear on an import."""

    screen: Screen
    lab: dict[str, str] = {}


class _Analysis(BaseModel):
    events: EventSettings = EventSettings()


class _Study(BaseModel):
    """The parts of study.toml that bear on an import. To read them runs no extension."""

    scale: Scale = Scale()
    analysis: _Analysis = _Analysis()


def parse_options(
    *,
    column: Sequence[str],
    unit: Sequence[str],
    lost: Sequence[str],
    rig: Path | None,
    resolution: str | None,
    levels: int | None,
    rating_of: str | None,
    start_message: str | None,
    end_message: str | None,
    settings: Path | None,
) -> ImportOptions:
    """Check the command's options of these names, and read the files that they name."""
    study = load_toml(settings, _Study) if settings else _Study()
    lab = load_toml(rig, _Rig) if rig else None
    events = study.analysis.events
    return ImportOptions(
        columns=ColumnMap.parse(column),
        screen=lab.screen if lab else None,
        resolution_px=_resolution(resolution, lab.screen if lab else None),
        scale=validate(Scale, {"levels": levels}, "--levels") if levels else study.scale,
        events=events,
        start_message=start_message,
        end_message=end_message,
        equipment=lab.lab if lab else {},
        units=Units.parse(unit),
        lost=tuple(value.strip() for value in lost),
        rating_of=rating_of and rating_of.strip().lower(),
        detect_anew="detector" in events.model_fields_set and events.detector != "tracker",
    )


def _resolution(text: str | None, screen: Screen | None) -> tuple[int, int] | None:
    of_rig = (screen.width_px, screen.height_px) if screen else None
    if text is None:
        return of_rig
    match = re.fullmatch(r"\s*([1-9]\d{2,4})\s*[xX×]\s*([1-9]\d{2,4})\s*", text)
    if not match:
        raise InputError(f"--resolution {text}: write width and height in pixels, as in 1920x1080.")
    if of_rig not in (None, given := (int(match[1]), int(match[2]))):
        raise InputError(f"--resolution {text} is not the screen of --rig. Leave one of them out.")
    return given
