"""Where a release is charged, and where its result is saved."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.dataset.store import dataset_identity
from analysis.privacy.ledger import LEDGER_FILE, RECEIPT_FILE, Ledger, Receipt, account_of
from stimuli_tools.common.csv_text import read_csv, write_csv
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import refuse_target, replacing_file, save_image
from study.folder import IDENTITY_FILE, Workspace, find_study, find_workspace
from study.privacy.request import HeatMapRecords, Records
from study.privacy.statistic import Release

_PICTURE_WIDTH_PX = 960


def find_ledger(data: Path, named: Path | None, settings_file: Path | None = None) -> Ledger:
    """The one ledger of the people in `data`, wherever a copy, a link or a new name has put it."""
    if not data.exists():
        raise InputError(f"{data}: no such file or folder. Check the path.")
    owner = owner_of(data)
    if owner is None:
        if named is None:
            raise InputError(
                f"{data}: a table has no ledger of its own. Name a folder with --ledger, and use "
                "the same one for every release about these people."
            )
        return Ledger(named)
    place, study = find_workspace(owner, settings_file), find_study(owner)
    near = [study.root] if study else [owner.resolve().parent]
    if study and (study.root / IDENTITY_FILE).exists():
        near.append(study.root.resolve().parent)
    folders = _folders_with_own_receipts(place, near, named)
    in_use = list(dict.fromkeys(filter(None, map(_ledger_of, folders))))
    if len(in_use) > 1:
        raise InputError(
            f"{in_use[0] / LEDGER_FILE} and {in_use[1] / LEDGER_FILE} both hold releases about "
            "these people. Add the lines that only the second has to the first, and delete the "
            "second's folder."
        )
    if not (in_use or study or named or Receipt.read(place.data)):
        _refuse_orphaned_ledger(place)
    home = in_use[0] if in_use else place.ledger if study or not named else named
    if named and named.resolve() != home.resolve():
        raise InputError(
            f"{data}: all releases about these people go into {home / LEDGER_FILE}. "
            "Leave out --ledger."
        )
    return Ledger(home, dataset=place.data, witnesses=folders)


def owner_of(data: Path) -> Path | None:
    """The dataset or study that `data` is, or whose own table or result it is."""
    if not data.is_file():
        return data
    for folder in (data.absolute().parent, data.resolve().parent):
        owner = folder.parent if folder.name == "results" else folder
        if dataset_identity(owner) or (owner != folder and find_study(owner)):
            return owner
    return None


def _folders_with_own_receipts(
    place: Workspace, near: list[Path], named: Path | None
) -> list[Path]:
    """The dataset's own folders, and those in which it or a copy of it has left a receipt."""
    # A copy from before the first release carries no receipt, but usually lies near the original.
    own, identity = [place.data, place.ledger], dataset_identity(place.data)
    ledger_begun = {}
    for folder in [*own, *_with_receipts(near), *([named] if named else [])]:
        with suppress(InputError, OSError):
            receipt = Receipt.read(folder)
            if receipt:
                ledger_begun[folder] = receipt.first
    ours = {
        first
        for folder, first in ledger_begun.items()
        if folder in own or (identity and _identity_at(folder) == identity)
    }
    return [*own, *(folder for folder, first in ledger_begun.items() if first in ours)]


def _with_receipts(parents: list[Path]) -> Iterator[Path]:
    for parent in parents:
        for pattern in (f"*/{RECEIPT_FILE}", f"*/ledger/{RECEIPT_FILE}"):
            with suppress(OSError):
                yield from sorted(path.parent for path in parent.glob(pattern))


def _identity_at(folder: Path) -> str | None:
    """The identity of the dataset in this folder, or of the study whose ledger it is."""
    return dataset_identity(folder.with_name("data") if folder.name == "ledger" else folder)


def _refuse_orphaned_ledger(place: Workspace) -> None:
    """Refuse if a nearby ledger may be this dataset's, from before the dataset was renamed."""
    parent = place.ledger.parent
    for file in sorted(parent.glob(f"*-ledger/{LEDGER_FILE}")):
        name = file.parent.name.removesuffix("-ledger")
        if any(name in (path.name, path.stem) for path in parent.iterdir()):
            continue
        try:
            people = read_csv(place.data / "participants.csv", {"participant": "str"})
            charged = {*Ledger(file.parent).balances()["participant"]}
        except (InputError, OSError, ValueError):
            continue
        if charged <= {*people["participant"].map(account_of)}:
            raise InputError(
                f"{file} has charged these participants' IDs, and '{name}' is no longer beside "
                f"it. If they are the same people, add --ledger {file.parent}. If not, add "
                f"--ledger {place.ledger}. Once is enough."
            )


def _ledger_of(folder: Path) -> Path | None:
    """The ledger that a folder's receipt names, or else the one in the folder itself."""
    receipt = Receipt.read(folder)
    if receipt:
        there = Receipt.read(Path(receipt.ledger))
        if there and there.first == receipt.first:
            return Path(receipt.ledger).resolve()
    return folder.resolve() if (folder / LEDGER_FILE).exists() else None


def check_out(out: Path, is_map: bool) -> None:
    """Refuse, before anything is spent, a file that the result cannot take."""
    refuse_target(out)
    for path in _files(out, is_map):
        if path.exists() or not path.parent.is_dir():
            raise InputError(f"--out: {path} exists, or its folder does not. Name a new file.")
    out.touch()
    out.unlink()


def usual_out(ledger: Ledger) -> Path:
    """A new file beside the ledger, which itself holds no result."""
    folder = ledger.folder.resolve()
    name = (
        "releases" if folder.name == "ledger" else f"{folder.name.removesuffix('-ledger')}-releases"
    )
    paths = (folder.with_name(name) / f"release-{number:03}.csv" for number in count(1))
    return next(path for path in paths if not any(each.exists() for each in _files(path, True)))


def result_table(result: Release, rows: Records) -> pd.DataFrame:
    """The result with its terms: one row, or one for each cell of a heat map."""
    values = {"value": np.ravel(np.asarray(result.value))}
    if isinstance(rows.values, HeatMapRecords):
        left_px, top_px, width_px, height_px = rows.values.rect_px
        n_rows, n_columns = shape = np.shape(np.asarray(result.value))
        row, column = np.indices(shape).reshape(2, -1) + 0.5
        values["x_px"] = left_px + column * width_px / n_columns
        values["y_px"] = top_px + row * height_px / n_rows
    about = {"error": result.error, "margin": result.margin, "mechanism": result.mechanism}
    about |= vars(result.guarantee)
    terms = [" ".join(result.terms)] + [""] * (len(values["value"]) - 1)
    return pd.DataFrame({"statistic": result.statistic, **values, **about, "notes": terms})


def save_result(result: Release, rows: Records, out: Path) -> list[Path]:
    """Write the result's table and, for a heat map, its picture. Returns the files."""
    table, *picture = files = _files(out, isinstance(rows.values, HeatMapRecords))
    with replacing_file(table) as draft:
        write_csv(result_table(result, rows), draft)
    if isinstance(rows.values, HeatMapRecords):
        _save_picture(np.asarray(result.value), rows.values, *picture)
    return files


def _files(out: Path, is_map: bool) -> list[Path]:
    if not is_map:
        return [out]
    return [
        out.with_suffix(".csv") if out.suffix.lower() == ".png" else out,
        out.with_suffix(".png"),
    ]


def _save_picture(density: np.ndarray, fixations: HeatMapRecords, path: Path) -> None:
    from matplotlib import colormaps
    from PIL import Image

    _, _, width_px, height_px = fixations.rect_px
    size = _PICTURE_WIDTH_PX, max(1, round(_PICTURE_WIDTH_PX * height_px / width_px))
    cells = Image.fromarray((density / density.max()).astype(np.float32))
    smooth = np.asarray(cells.resize(size, Image.Resampling.BICUBIC)).clip(0, 1)
    save_image(Image.fromarray(colormaps["viridis"](smooth, bytes=True)), path)
