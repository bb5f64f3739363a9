"""Writing a tidy dataset as BIDS."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.store import save_dataset
from analysis.dataset.tables import Dataset
from analysis.io.bids import sidecars
from analysis.io.bids.labels import make_labels
from analysis.io.bids.manifest import DERIVATIVE, MANIFEST, Manifest, load_manifest
from analysis.io.bids.subject import Subject, write_subject
from analysis.io.bids.tables import participants_table
from analysis.io.bids.tsv import write_json, write_tsv
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import file_sha256, replacing_folder
from stimuli_tools.common.workers import Workers

DESCRIPTION = "dataset_description.json"
_EDITABLE = (DESCRIPTION, "README")


def write_bids(dataset: Dataset, folder: Path, workers: Workers | None = None) -> None:
    """Write a dataset as BIDS eye-tracking data, in place of gazelab's earlier output there.

    Files that gazelab did not write are kept, as are a README and a dataset description that
    someone has edited. A participant without samples gets only a table of trials.

    Raises
    ------
    InputError
        If `folder` holds another BIDS dataset, or a file that would be overwritten, or if the
        dataset has samples but does not know its screen.
    """
    folder = Path(folder)
    if dataset.trials.empty:
        raise InputError("The dataset has no finished trial, so there is nothing to write as BIDS.")
    users_files = _users_files(folder)
    if dataset.info.screen is None and dataset.sample_files:
        raise InputError(
            "BIDS requires the screen's size and distance, and this dataset does not know them. "
            "Import the recordings again with --rig."
        )
    with replacing_folder(folder, is_ours=lambda _: True) as draft:
        labels = make_labels(dataset.trials["participant"].unique())
        work = partial(write_subject, root=draft)
        runs = (workers or Workers()).map(work, _subjects(dataset, labels), "Writing BIDS")
        _write_top_level(dataset, labels, draft)
        manifest = Manifest(
            files=sorted(_files(draft)),
            editable={name: file_sha256(draft / name) for name in _EDITABLE},
            runs=[run for own in runs for run in own],
        )
        (draft / MANIFEST).write_text(manifest.model_dump_json(), encoding="utf-8")
        _carry_over(users_files, folder, draft)


def _files(folder: Path) -> list[str]:
    paths = (path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
    return [path.relative_to(folder).as_posix() for path in paths]


def _users_files(folder: Path) -> set[str]:
    """The files in `folder` that are not as gazelab wrote them."""
    present = set(_files(folder)) if folder.is_dir() else set()
    if MANIFEST.as_posix() not in present:
        if DESCRIPTION in present or any(name.startswith("sub-") for name in present):
            raise InputError(
                f"{folder} holds a BIDS dataset that gazelab did not write. Choose an empty folder."
            )
        return present
    manifest = load_manifest(folder)
    edited = {
        name
        for name, sha256 in manifest.editable.items()
        if name in present and file_sha256(folder / name) != sha256
    }
    return present - {*manifest.files, MANIFEST.as_posix()} | edited


def _carry_over(names: set[str], folder: Path, draft: Path) -> None:
    for name in sorted(names):
        if (draft / name).exists() and name not in _EDITABLE:
            raise InputError(
                f"{folder / name} is not gazelab's, and would be overwritten. Move it away."
            )
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(folder / name, draft / name, follow_symlinks=False)


def _subjects(dataset: Dataset, labels: dict[str, str]) -> Iterator[Subject]:
    task_labels = make_labels(dataset.trials["task"].unique())
    columns = [*TRIAL_KEY, "eye", "start_ms", "duration_ms"]
    events = pd.concat(
        getattr(dataset, f"{kind}s")[columns].assign(trial_type=kind)
        for kind in ("fixation", "saccade", "blink")
    ).reset_index(drop=True)
    rows_of = events.groupby("participant").indices
    for participant, trials in dataset.trials.groupby("participant", sort=False):
        file = dataset.sample_files.get(participant)
        yield Subject(
            participant,
            labels[participant],
            task_labels,
            dataset.info,
            trials,
            events.iloc[rows_of.get(participant, [])],
            dataset.calibrations[dataset.calibrations["participant"] == participant],
            file.resolve() if file else None,
        )


def _write_top_level(dataset: Dataset, labels: dict[str, str], root: Path) -> None:
    info, people = dataset.info, dataset.participants
    write_json(sidecars.description(info, "raw"), root / DESCRIPTION)
    (root / "README").write_text(sidecars.readme(info), encoding="utf-8")
    table, columns = participants_table(people[people["participant"].isin(labels)], labels)
    write_tsv(table, root / "participants.tsv")
    write_json(columns, root / "participants.json")
    save_dataset(replace(dataset, sample_files={}), root / DERIVATIVE)
    write_json(sidecars.description(info, "derivative"), root / DERIVATIVE / DESCRIPTION)
