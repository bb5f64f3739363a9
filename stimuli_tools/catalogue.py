"""A study's prepared images, and which of them make up each trial: ``stimuli/catalogue.json``."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from stimuli_tools.common.drafts import await_whole_folder
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import Sparse
from stimuli_tools.common.stored import load_json

CATALOGUE_FILE = "catalogue.json"
IMAGE_FOLDER = "prepared"
SALIENCY_FOLDER = "saliency"
FORMAT_VERSION = 3

Kind = Literal["practice", "main", "attention"]


class Area(BaseModel, frozen=True, extra="allow"):
    """An area of interest, in pixels of the prepared image. The rectangle bounds the shape.

    Any further attributes are the user's own columns of its row in their table.
    """

    name: str
    """No other area of its image has it."""
    shape: Literal["rectangle", "ellipse", "polygon"] = "rectangle"
    """A rectangle, an ellipse or a polygon."""
    x_px: float
    """The left edge."""
    y_px: float
    """The top edge."""
    width_px: float
    """From the left edge to the right one."""
    height_px: float
    """From the top edge to the bottom one."""
    points_px: tuple[tuple[float, float], ...] = ()
    """The corners of a polygon."""
    is_private: bool | None = None
    """None unless the study marks it."""
    category: str | None = None
    """What kind of thing it holds, such as a face or a word."""
    region: str | None = None
    """For a word: the regions that the text's mark-up puts it in, with | between them."""
    time_ms: float | None = Field(None, exclude_if=lambda time_ms: time_ms is None)
    """For a keyframe of an area that moves: when it has this outline, in its video or its step."""


class Clip(Sparse, frozen=True):
    """What a video, a sound or a path has besides its picture. Files are named as that is."""

    duration_ms: float = 0.0
    video_file: str = ""
    """The user's file, unchanged."""
    video_sha256: str = ""
    n_frames: int = 0
    irregular_times_ms: tuple[float, ...] = ()
    """When each frame begins, unless they are evenly spaced."""
    sound_file: str = ""
    """The sound, or a video's track from its first frame on, as WAV."""
    sound_sha256: str = ""
    path: tuple[tuple[float, float, float], ...] = ()
    """Rows of the time in ms, x and y."""
    path_in_degrees: bool = False

    @property
    def frame_rate_hz(self) -> float:
        return 1000 * self.n_frames / self.duration_ms

    @property
    def frame_times_ms(self) -> np.ndarray:
        regular = np.linspace(0, self.duration_ms, self.n_frames, endpoint=False)
        return np.array(self.irregular_times_ms) if self.irregular_times_ms else regular


class Picture(BaseModel, frozen=True):
    """One prepared image: upright, RGB and no larger than it is shown."""

    id: str
    file: str
    """Relative to the stimuli folder, with forward slashes. Its name ends in part of its hash."""
    width_px: int
    height_px: int
    attribute: str | None = None
    """Its dominant private attribute, or its safe category."""
    labels: tuple[str, ...] = ()
    is_private: bool | None = None
    luminance: float
    """Mean relative luminance, from 0 to 1."""
    sha256: str
    areas: tuple[Area, ...] = ()
    original: str = ""
    """The file that it was made from, relative to the user's folder."""
    source_sha256: str = ""
    """The hash of that file, or of whatever else decides what the image shows."""
    source_size_px: tuple[int, int] | None = None
    """The size of that file, in whose pixels the user gives areas."""
    recipe: str = ""
    """For an image that a list names: a hash of all that decides its pixels, but its size."""
    reduced: bool = False
    """Such an image has fewer pixels than its original."""
    text: str = ""
    """What it says, if it was made from a text. Its areas are then the words."""
    clip: Clip | None = Field(None, exclude_if=lambda clip: clip is None)
    """For a video, whose first frame this is; or for a sound or a path, of which it is a sketch."""

    @property
    def size_px(self) -> tuple[int, int]:
        return self.width_px, self.height_px

    @property
    def hashes(self) -> dict[str, str]:
        """Each of its files, with its hash."""
        clip = self.clip or Clip()
        media = {clip.video_file: clip.video_sha256, clip.sound_file: clip.sound_sha256}
        return {self.file: self.sha256} | {file: sha256 for file, sha256 in media.items() if file}

    @property
    def fingerprint(self) -> "Fingerprint":
        return Fingerprint(self.source_sha256[:16], self.sha256[:16], self.width_px, self.height_px)


class Fingerprint(NamedTuple):
    """Enough of a picture to tell later whether its original was replaced."""

    source_hash: str
    """Empty where the original's hash was not stored."""
    prepared_hash: str
    width_px: int
    height_px: int

    def matches(self, other: "Fingerprint") -> bool:
        """Whether two pictures with one ID show the same, perhaps for screens that differ."""
        if self.source_hash and other.source_hash:
            return self.source_hash == other.source_hash
        is_resized = (self.width_px, self.height_px) != (other.width_px, other.height_px)
        return self.prepared_hash == other.prepared_hash or is_resized


def fingerprints(pictures: Iterable[Picture]) -> dict[str, Fingerprint]:
    """By ID. Texts are left out, since the ID of one changes with its content."""
    return {picture.id: picture.fingerprint for picture in pictures if not picture.text}


class Item(BaseModel, frozen=True):
    """The images of one trial. Only the target carries the target's attribute."""

    id: str
    task: str
    kind: Kind
    block: int | None
    """Counts from 1. Practice and attention items serve every block, and have none."""
    target: str
    distractors: tuple[str, ...] = ()


class Catalogue(BaseModel, frozen=True):
    """All pictures and items of a study."""

    format_version: int = FORMAT_VERSION
    synthetic: bool
    seed: int
    pictures: dict[str, Picture]
    items: tuple[Item, ...]

    def items_of(self, task: str, kind: Kind, block: int) -> list[Item]:
        return [
            item
            for item in self.items
            if (item.task, item.kind) == (task, kind) and item.block in (None, block)
        ]

    def save(self, folder: Path) -> None:
        (folder / CATALOGUE_FILE).write_text(self.model_dump_json(indent=1), encoding="utf-8")


def load_catalogue(folder: Path) -> Catalogue:
    await_whole_folder(folder)
    return read_catalogue(folder)


def read_catalogue(folder: Path) -> Catalogue:
    """As `load_catalogue`, for a caller who holds the folder's lock and so must not wait for it."""
    if not (folder / CATALOGUE_FILE).exists():
        raise InputError(f"{folder}: the study has no stimuli yet. Run `gazelab stimuli`.")
    return load_json(folder / CATALOGUE_FILE, Catalogue, FORMAT_VERSION)
