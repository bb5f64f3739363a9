"""What returning participants are shown in the validation study: ``items.json``."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from stimuli_tools.common.drafts import await_whole_folder
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import replacing_file, safe_name
from stimuli_tools.common.outputs import Hashes, Output
from stimuli_tools.common.stored import load_json

ITEMS_FILE = "items.json"
IMAGES_FOLDER = "images"
FORMAT_VERSION = 3
"""Version 1 has none of the fields with a default, and its attack is the inversion. Version 2 has
no tries, no usefulness and no predicted budget, and its informed attack has blended pictures."""
N_TRIES = 20
"""How many of the informed attacker's tries are shown."""
ANCHORS = ("all_strict", "all_open", "all_middle")
"""Mappings with one ε for every rating. They give a choice where the real ones agree."""

Attack = Literal["informed", "inversion"]


class ValidationItem(BaseModel, frozen=True):
    """One search trial under one model. Paths are relative to the folder, with forward slashes."""

    id: str
    """Unique within a participant."""
    model: str
    trial: int
    """The search trial that it comes from."""
    image: str
    """The target that the participant found and rated."""
    rating: int
    """The rating that they gave it."""
    target: str
    """What they were searching for: private or safe, or an attribute."""
    predicted: str
    """What the model took them to be searching for."""
    predicted_mapping: str
    """The mapping under which that model was trained."""
    reconstructions: dict[str, str]
    """For each mapping on offer, what the attacker gets. Those that look the same share a file."""
    control: str
    """What the attacker makes out without anything of this trial."""
    level: int | None = None
    """What those mappings were given: the rating. In version 2, the one predicted from gaze."""
    success: dict[str, float] = {}
    """For each mapping, how often the informed attacker names the target."""
    n_images: int = 4
    """How many images they choose among."""
    hits: dict[str, int] = {}
    """For each mapping, how many of the tries in its picture name the target."""
    collage: str = ""
    """The images that the informed attacker chooses among."""
    predicted_level: int | None = None
    """The rating that gaze predicted."""
    predicted_picture: str = ""
    """What the attacker gets under `predicted_mapping` at that rating."""
    predicted_hits: int | None = None
    catch: bool = False
    """In version 2, the item's one picture was shown twice, to see whether it is rated alike."""

    @property
    def pictures(self) -> set[str]:
        return set(self.reconstructions.values())

    @property
    def files(self) -> set[str]:
        own = {self.image, self.control, self.collage, self.predicted_picture}
        return (own | self.pictures) - {""}


class ValidationSet(BaseModel, frozen=True):
    """The items of each returning participant, in the order in which they are shown."""

    format_version: int = FORMAT_VERSION
    simulated: bool
    seed: int
    attack: Attack = "inversion"
    budgets: dict[str, tuple[float, ...]] = {}
    """Each mapping's ε for each level."""
    usefulness: dict[str, float] = {}
    """The private models' balanced accuracy on other people, under each mapping."""
    usefulness_chance: float = 0.5
    items: dict[str, tuple[ValidationItem, ...]]

    @property
    def all_items(self) -> list[ValidationItem]:
        return [item for own in self.items.values() for item in own]

    def epsilon(self, item: ValidationItem, mapping: str) -> float:
        return self.budgets[mapping][item.level - 1] if item.level else float("nan")

    def shown_mapping(self, item: ValidationItem, picture: str) -> str:
        """Of the mappings that share a picture, the most useful, whose usefulness is shown."""
        alike = [name for name, file in item.reconstructions.items() if file == picture]
        return max(alike, key=self.usefulness.__getitem__)

    def save(self, folder: Path) -> None:
        with replacing_file(folder / ITEMS_FILE) as draft:
            draft.write_text(self.model_dump_json(indent=1), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "ValidationSet":
        await_whole_folder(folder)
        if not (folder / ITEMS_FILE).exists():
            raise InputError(
                f"{folder}: there are no validation items yet. Run `gazelab validation prepare`."
            )
        return load_json(folder / ITEMS_FILE, cls, FORMAT_VERSION)


def participant_folder(folder: Path, participant: str) -> Path:
    """The folder that holds every file made from one participant's trials."""
    return folder / IMAGES_FOLDER / safe_name(participant)


def validation_in(folder: Path) -> Output:
    """The files that gazelab wrote for the validation study in `folder`."""
    return Output(folder, "validation", _index)


def _index(folder: Path) -> Hashes:
    names = [ITEMS_FILE, "guarantees.csv"]
    for participant, items in load_json(
        folder / ITEMS_FILE, ValidationSet, FORMAT_VERSION
    ).items.items():
        names.append(f"{IMAGES_FOLDER}/{safe_name(participant)}/similarity.csv")
        for item in items:
            names += sorted(item.files)
    return {name: [] for name in names}
