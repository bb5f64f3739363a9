"""Finding the eye-tracking runs of a BIDS dataset, and the files that belong to each."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from stimuli_tools.common.errors import InputError, Note
from stimuli_tools.common.names import prefixed
from stimuli_tools.common.stored import read_json
from stimuli_tools.common.user_table import UserTable, read_table

_LABEL_NAMES = {"ses": "session", "acq": "acquisition", "run": "run"}


@dataclass(frozen=True)
class Run:
    """The physio files, one for each eye, of one participant, session, task and run."""

    root: Path
    physio: tuple[Path, ...]

    @property
    def path(self) -> Path:
        return self.physio[0]

    @property
    def participant(self) -> str:
        return _entities(self.path).get("sub", self.path.parent.name)

    @property
    def task(self) -> str:
        """TaskName, which keeps what the label cannot, if it is what the label was made from."""
        label = _entities(self.path).get("task", "imported")
        name = str(self.sidecar(self.path, "physio").get("TaskName", ""))
        return name if "".join(filter(str.isalnum, name)) == label else label

    @property
    def labels(self) -> dict[str, str]:
        """The session, acquisition and run, where the file's name has them."""
        entities = _entities(self.path)
        return {name: entities[key] for key, name in _LABEL_NAMES.items() if key in entities}

    @property
    def files(self) -> list[Path]:
        """Every file that reading the run depends on."""
        endings = (
            "physio.json",
            "physioevents.json",
            "physioevents.tsv.gz",
            "events.json",
            "events.tsv",
        )
        others = (
            path
            for eye in self.physio
            for end in endings
            for path in self.inherited_files(eye, end)
        )
        return list(dict.fromkeys([*self.physio, *others]))

    def inherited_files(self, physio: Path, ending: str) -> list[Path]:
        """The files that apply by BIDS's inheritance principle, the most specific last."""
        folders = [
            folder for folder in reversed(physio.parents) if folder.is_relative_to(self.root)
        ]
        own = _entities(physio).items()
        found = []
        for folder in folders:
            candidates = [*folder.glob(ending), *folder.glob(f"[!.]*_{ending}")]
            fitting = [path for path in candidates if _entities(path).items() <= own]
            found += sorted(fitting, key=lambda path: len(_entities(path)))
        return found

    def sidecar(self, physio: Path, suffix: str) -> dict[str, Any]:
        """The fields of all the JSON files with this suffix that apply."""
        fields: dict[str, Any] = {}
        for path in self.inherited_files(physio, f"{suffix}.json"):
            values = read_json(path)
            if not isinstance(values, dict):
                raise InputError(f"{path}: it holds no fields. Check it with the BIDS validator.")
            fields |= values
        return fields


def find_root(path: Path) -> Path:
    """The root of the dataset that holds `path`; for a file outside any, its folder."""
    path = path.resolve()
    folders = [path, *path.parents][:5]
    roots = (folder for folder in folders if (folder / "dataset_description.json").is_file())
    return next(roots, path if path.is_dir() else path.parent)


def find_runs(path: Path) -> list[Run]:
    """The eye-tracking runs in a dataset or a part of it. A file brings its other eye with it."""
    root, whole = find_root(path), path.resolve()
    folder = whole if whole.is_dir() else whole.parent
    pattern = "sub-*/**/" if whole == root else "**/" if whole.is_dir() else ""
    groups: dict[tuple, list[Path]] = {}
    for file in sorted(folder.glob(f"{pattern}[!.]*_physio.tsv.gz")):
        if _is_eye_tracking(Run(root, (file,))):
            groups.setdefault(_run_key(file), []).append(file)
    runs = [Run(root, tuple(groups[key])) for key in sorted(groups)]
    runs = [run for run in runs if whole.is_dir() or whole in run.physio]
    if not runs:
        raise InputError(
            f"{path} holds no eye tracking: no *_physio.tsv.gz has a sidecar with PhysioType "
            '"eyetrack". If its sourcedata folder has ASC or EDF files, import those.'
        )
    return runs


def read_participants(root: Path, present: Collection[str], note: Note) -> UserTable | None:
    """The rows of participants.tsv about these participants, whose IDs lack the ``sub-``."""
    if not (root / "participants.tsv").is_file():
        return None
    table = read_table(root / "participants.tsv", text_columns=["participant_id"], note=note)
    column = table.require("participant_id")
    ids = table.text[column].str.removeprefix("sub-")
    text = prefixed(table.text, ["participant"]).assign(**{column: ids})
    text = text[ids.isin(present)]
    return replace(table, text=text) if len(text) else None


def _is_eye_tracking(run: Run) -> bool:
    try:
        fields = run.sidecar(run.path, "physio")
    except InputError:
        return True  # Reading the run reports it, and the other runs go on.
    is_named = _entities(run.path).get("recording", "").startswith("eye")
    return (
        is_named
        or fields.get("PhysioType") == "eyetrack"
        or "x_coordinate" in str(fields.get("Columns"))
    )


def _run_key(path: Path) -> tuple[tuple[str, int, str], ...]:
    """Sorts run-2 before run-10."""
    return tuple(
        (key, int(label) if label.isdecimal() else 0, label)
        for key, label in _entities(path).items()
        if key != "recording"
    )


@cache
def _entities(path: Path) -> dict[str, str]:
    pairs = (part.partition("-") for part in path.name.split("_")[:-1])
    return {key: label for key, _, label in pairs}
