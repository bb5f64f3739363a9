"""Writing a tidy dataset as BIDS."""

import hashlib
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from analysis.dataset import sharing
from analysis.dataset.bids import sidecars
from analysis.dataset.bids.manifest import DERIVATIVE, MANIFEST, BidsManifest, load_manifest
from analysis.dataset.bids.subject import Subject, write_subject
from analysis.dataset.bids.tsv import one_line, write_json, write_tsv
from analysis.dataset.layout import Layout
from analysis.dataset.schema import EVENT_TABLES, TRIAL_KEY
from analysis.dataset.store import write_dataset
from analysis.dataset.tables import Dataset
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import file_sha256, files_in, refuse_target
from stimuli_tools.common.outputs import Hashes, Output
from stimuli_tools.common.workers import Workers

DESCRIPTION = "dataset_description.json"
MAX_LABEL_CHARS = 30
_EDITABLE = (DESCRIPTION, "README")
_AREAS = (
    "What lay where and when: a row for each area of interest in each measured phase of each "
    "trial. onset_ms counts from the trial's onset in events.tsv, and positions are pixels from "
    "the top left of the screen. An area of several parts has a row for each. One that "
    "moves has a row for each place, from its time_ms on; without a box it is off the screen."
)


def write_bids(
    dataset: Dataset,
    folder: str | os.PathLike[str],
    workers: Workers | None = None,
    *,
    keep: str | Sequence[str] = (),
) -> list[str]:
    """Write what may be shared of a dataset as BIDS eye-tracking data.

    Excluded participants and trials, typed answers, the lab's own records and columns of unknown
    origin are left out, and an ID that may be a name gets a random code. A participant without
    samples gets only a table of trials.

    Parameters
    ----------
    dataset
        A dataset, or a selection of one.
    folder
        Where to write. gazelab's earlier output there is replaced. Other files are kept, as are a
        README and a dataset description that someone has edited.
    workers
        The processes that write the participants' files; by default, this one.
    keep
        Columns to share though they would be left out, or ``"messages"`` for the recording's.
        ``"participant"`` keeps all IDs as they were typed.

    Returns
    -------
    list of str
        Sentences that say what was left out. The README has them too.

    Raises
    ------
    InputError
        If `folder` holds another BIDS dataset, or a file that would be overwritten, or if the
        dataset has samples but does not know its screen.

    Examples
    --------
    >>> import analysis
    >>> left_out = analysis.write_bids(analysis.load_dataset("my-study"), "my-bids")
    """
    folder = Path(folder)
    shared = sharing.shareable(dataset, sharing.BIDS, [keep] if isinstance(keep, str) else keep)
    dataset = sharing.under_aliases(shared.dataset, shared.aliases)
    zeros_ms = {shared.aliases.get(who, who): ms for who, ms in shared.clock_zeros_ms.items()}
    if dataset.trials.empty:
        raise InputError(
            "The dataset has no finished trial that is not excluded, so there is nothing to write "
            "as BIDS."
        )
    refuse_target(folder, source=dataset.folder)
    output = bids_in(folder)
    if not output.listed() and ((folder / DESCRIPTION).exists() or any(folder.glob("sub-*"))):
        raise InputError(
            f"{folder} holds a BIDS dataset that gazelab did not write. Choose an empty folder."
        )
    if dataset.sample_files and None in dataset.screens():
        raise InputError(
            "BIDS requires the screen's size and distance, and this dataset does not know them. "
            "Import the recordings again with a rig file that describes it."
        )
    with output.replacing(editable=_EDITABLE) as draft:
        labels = make_labels(dataset.trials["participant"].unique())
        work = partial(write_subject, root=draft)
        runs = (workers or Workers()).map(
            work, _subjects(dataset, zeros_ms, labels), "Writing BIDS"
        )
        _write_top_level(dataset, labels, draft)
        write_dataset(replace(dataset, sample_files={}), draft / DERIVATIVE, folder / DERIVATIVE)
        write_json(
            sidecars.description(dataset.info, "derivative"), draft / DERIVATIVE / DESCRIPTION
        )
        _write_areas(dataset, labels, draft / DERIVATIVE)
        manifest = BidsManifest(
            files=files_in(draft),
            editable={name: file_sha256(draft / name) for name in _EDITABLE},
            runs=[run for own in runs for run in own],
        )
        (draft / MANIFEST).write_text(manifest.model_dump_json(), encoding="utf-8")
    return shared.left_out


def make_labels(texts: Iterable[str]) -> dict[str, str]:
    """A BIDS label for each text: its letters and digits, and its hash if two would collide."""
    plain = {
        text: re.sub(r"[^A-Za-z0-9]", "", unicodedata.normalize("NFKD", text))[:MAX_LABEL_CHARS]
        for text in texts
    }
    counts = Counter(label.casefold() for label in plain.values())
    return {
        text: label
        if label and counts[label.casefold()] == 1
        else f"{label}x{hashlib.sha256(text.encode()).hexdigest()[:8]}"
        for text, label in plain.items()
    }


def bids_in(folder: Path) -> Output:
    """The files that gazelab wrote for the BIDS dataset in `folder`."""
    return Output(folder, "bids", _index)


def _index(folder: Path) -> Hashes:
    manifest = load_manifest(folder)
    listed: dict[str, list[str]] = {name: [] for name in (*manifest.files, MANIFEST.as_posix())}
    return listed | {name: [sha256] for name, sha256 in manifest.editable.items()}


def _subjects(
    dataset: Dataset, zeros_ms: dict[str, float], labels: dict[str, str]
) -> Iterator[Subject]:
    task_labels = make_labels(dataset.trials["task"].unique())
    columns = [*TRIAL_KEY, "eye", "start_ms", "duration_ms"]
    events = pd.concat(
        dataset.tables[name][columns].assign(trial_type=kind) for kind, name in EVENT_TABLES.items()
    ).reset_index(drop=True)
    rows_of = events.groupby("participant").indices
    last = Layout(dataset.tables).showings.drop_duplicates("row", keep="last")
    ends_ms = (last["onset_ms"] + last["duration_ms"]).to_numpy()
    for participant, rows in dataset.trials.groupby("participant", sort=False).indices.items():
        trials = dataset.trials.iloc[rows]
        file = dataset.sample_files.get(participant)
        yield Subject(
            participant,
            labels[participant],
            task_labels,
            dataset.info,
            trials,
            pd.Series(ends_ms[rows], pd.MultiIndex.from_frame(trials[["task", "trial"]])),
            events.iloc[rows_of.get(participant, [])],
            dataset.calibrations[dataset.calibrations["participant"] == participant],
            file.resolve() if file else None,
            zeros_ms.get(participant, 0.0),
        )


def _write_areas(dataset: Dataset, labels: dict[str, str], folder: Path) -> None:
    """BIDS has no file for areas of interest, so their table lies with the derivative."""
    table = dataset.screen_areas().dropna(axis="columns", how="all")
    if len(table):
        tasks = make_labels(dataset.trials["task"].unique())
        table = table.assign(
            participant="sub-" + table["participant"].map(labels), task=table["task"].map(tasks)
        )
        table = table.rename(columns=one_line).rename(columns={"participant": "participant_id"})
        write_tsv(table, folder / "screen_areas.tsv")
        write_json({"Description": _AREAS}, folder / "screen_areas.json")


def _write_top_level(dataset: Dataset, labels: dict[str, str], root: Path) -> None:
    info, people = dataset.info, dataset.participants
    write_json(sidecars.description(info, "raw"), root / DESCRIPTION)
    (root / "README").write_text(sidecars.readme(info), encoding="utf-8")
    table, columns = sidecars.participants_table(people[people["participant"].isin(labels)], labels)
    write_tsv(table, root / "participants.tsv")
    write_json(columns, root / "participants.json")
