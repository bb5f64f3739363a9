"""Writing a tidy dataset as BIDS."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from analysis.dataset.bids import sidecars
from analysis.dataset.bids.labels import make_labels
from analysis.dataset.bids.manifest import DERIVATIVE, MANIFEST, Manifest, load_manifest
from analysis.dataset.bids.subject import Subject, write_subject
from analysis.dataset.bids.tables import participants_table
from analysis.dataset.bids.tsv import write_json, write_tsv
from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.store import write_dataset
from analysis.dataset.tables import Dataset
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import file_sha256, files_in, refuse_target
from stimuli_tools.common.outputs import Hashes, Output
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

    Examples
    --------
    >>> import analysis
    >>> from analysis.io.bids import write_bids
    >>> write_bids(analysis.load_dataset("my-study"), "my-bids")
    """
    folder = Path(folder)
    if dataset.trials.empty:
        raise InputError("The dataset has no finished trial, so there is nothing to write as BIDS.")
    refuse_target(folder, source=dataset.folder)
    output = bids_in(folder)
    if not output.listed() and ((folder / DESCRIPTION).exists() or any(folder.glob("sub-*"))):
        raise InputError(
            f"{folder} holds a BIDS dataset that gazelab did not write. Choose an empty folder."
        )
    if dataset.info.screen is None and dataset.sample_files:
        raise InputError(
            "BIDS requires the screen's size and distance, and this dataset does not know them. "
            "Import the recordings again with a rig file that describes it."
        )
    with output.replacing(editable=_EDITABLE) as draft:
        labels = make_labels(dataset.trials["participant"].unique())
        work = partial(write_subject, root=draft)
        runs = (workers or Workers()).map(work, _subjects(dataset, labels), "Writing BIDS")
        _write_top_level(dataset, labels, draft)
        write_dataset(replace(dataset, sample_files={}), draft / DERIVATIVE, folder / DERIVATIVE)
        write_json(
            sidecars.description(dataset.info, "derivative"), draft / DERIVATIVE / DESCRIPTION
        )
        manifest = Manifest(
            files=files_in(draft),
            editable={name: file_sha256(draft / name) for name in _EDITABLE},
            runs=[run for own in runs for run in own],
        )
        (draft / MANIFEST).write_text(manifest.model_dump_json(), encoding="utf-8")


def bids_in(folder: Path) -> Output:
    """The files that gazelab wrote for the BIDS dataset in `folder`."""
    return Output(folder, "bids", _index)


def _index(folder: Path) -> Hashes:
    manifest = load_manifest(folder)
    listed: dict[str, list[str]] = {name: [] for name in (*manifest.files, MANIFEST.as_posix())}
    return listed | {name: [sha256] for name, sha256 in manifest.editable.items()}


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
