"""Writing the stimuli folder: images, saliency maps, catalogue and contact sheet."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

import jinja2

from stimuli_tools.catalogue import (
    CATALOGUE_FILE,
    IMAGE_FOLDER,
    Catalogue,
    Item,
    Picture,
    read_catalogue,
)
from stimuli_tools.common.drafts import stays_inside
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import RAW_FOLDERS
from stimuli_tools.common.outputs import Hashes, Output
from stimuli_tools.common.workers import Workers
from stimuli_tools.keyframes import areas_at
from stimuli_tools.listed import Maker
from stimuli_tools.saliency import saliency_file

_NAME_CHARS, _HASH_CHARS = 30, 12
"""So that a file's path fits into a message for Data Viewer."""
SHEET_FILE = "contact_sheet.html"


def write_contact_sheet(
    folder: Path, catalogue: Catalogue, template: str = "contact_sheet.html.j2", **values: object
) -> None:
    """Write the page for reviewing the images. Another `template` may extend it with `values`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("stimuli_tools", "."),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals["areas_at"] = areas_at
    page = environment.get_template(template).render(catalogue=catalogue, **values)
    (folder / SHEET_FILE).write_text(page, encoding="utf-8")


def store_stimuli(
    folder: Path,
    makers: Sequence[Maker],
    seed: int,
    workers: Workers,
    *,
    items: Sequence[Item] = (),
    synthetic: bool = False,
    write_sheet: Callable[[Path, Catalogue], None] = write_contact_sheet,
) -> Catalogue:
    """Write the new catalogue and its files, whole or not at all.

    Once the study has a session, no earlier image is removed. The user's own files always stay.
    `items` group the pictures into trials, for a task that generates its list from them.
    """
    with stimuli_in(folder).replacing(keep_earlier=_has_sessions(folder.parent)) as draft:
        (draft / IMAGE_FOLDER).mkdir()
        pictures = workers.map(partial(_make, draft), makers, "Preparing images")
        earlier = _earlier_files(folder)
        pictures = [_named_by_hash(draft, picture, earlier) for picture in pictures]
        catalogue = Catalogue(
            synthetic=synthetic,
            seed=seed,
            pictures={picture.id: picture for picture in pictures},
            items=tuple(items),
        )
        catalogue.save(draft)
        write_sheet(draft, catalogue)
    return catalogue


def stimuli_in(folder: Path) -> Output:
    return Output(folder, "stimuli", _index)


def _has_sessions(study: Path) -> bool:
    return any(any((study / name).glob("*")) for name in RAW_FOLDERS)


def _earlier_files(folder: Path) -> dict[tuple[str, str], str]:
    """The file of each picture in the present catalogue, by its ID and hash."""
    try:
        pictures = read_catalogue(folder).pictures.values()
    except InputError:
        return {}
    return {(picture.id, picture.sha256): picture.file for picture in pictures}


def _named_by_hash(
    draft: Path, picture: Picture, earlier: Mapping[tuple[str, str], str]
) -> Picture:
    """Rename a picture's file, so that it never takes the place of one that a session showed."""
    made = PurePosixPath(picture.file)
    name = made.stem.partition("~")[0][:_NAME_CHARS]
    hashed = made.with_stem(f"{name}-{picture.sha256[:_HASH_CHARS]}").as_posix()
    file = earlier.get((picture.id, picture.sha256), hashed)
    if not stays_inside(file):
        file = hashed
    (draft / made).replace(draft / file)
    return picture.model_copy(update={"file": file})


def _make(folder: Path, maker: Maker) -> Picture:
    return maker(folder)


def _index(folder: Path) -> Hashes:
    pictures = read_catalogue(folder).pictures.values()
    plain = [CATALOGUE_FILE, SHEET_FILE, *(saliency_file(picture.id) for picture in pictures)]
    hashes = {file: [sha256] for picture in pictures for file, sha256 in picture.hashes.items()}
    return {name: [] for name in plain} | hashes
