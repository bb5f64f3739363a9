"""What returning participants are shown in the validation study: ``items.json``."""

from pathlib import Path

from pydantic import BaseModel

from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import replacing_file, safe_name
from stimuli_tools.common.outputs import Hashes, Output
from stimuli_tools.common.stored import load_json

ITEMS_FILE = "items.json"
IMAGES_FOLDER = "images"
FORMAT_VERSION = 1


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
    """The attribute that they were searching for."""
    predicted: str
    """The attribute that the model took them to be searching for."""
    predicted_mapping: str
    """The mapping under which that model was trained."""
    reconstructions: dict[str, str]
    """For each mapping, the picture that an attacker recovers from the model's output."""
    control: str
    """What the same model shows of the target's class, without any output for this trial."""


class ValidationSet(BaseModel, frozen=True):
    """The items of each returning participant, in the order in which they are shown."""

    format_version: int = FORMAT_VERSION
    simulated: bool
    seed: int
    items: dict[str, tuple[ValidationItem, ...]]

    def save(self, folder: Path) -> None:
        with replacing_file(folder / ITEMS_FILE) as draft:
            draft.write_text(self.model_dump_json(indent=1), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "ValidationSet":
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
    for participant, items in ValidationSet.load(folder).items.items():
        names.append(f"{IMAGES_FOLDER}/{safe_name(participant)}/similarity.csv")
        for item in items:
            names += [item.image, item.control, *item.reconstructions.values()]
    return {name: [] for name in names}
