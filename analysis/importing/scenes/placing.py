"""--images and --placement: which image each trial showed, and where on the screen."""

import re
from pathlib import Path

import pandas as pd

from analysis.importing.columns import IMAGE_PLACE
from analysis.importing.scenes.scene import Names, Scenes
from analysis.importing.variables import WORKING_COLUMNS
from stimuli_tools.common.errors import InputError, some
from stimuli_tools.common.user_table import read_table
from stimuli_tools.geometry import Rect
from stimuli_tools.sources.area_table import COLUMNS, FILE_COLUMNS
from stimuli_tools.sources.folder import SourceFolder

_WORDS = ("centre", "fit", "fill")
_NUMBERS = re.compile(r"-?\d+(\.\d+)?(, *-?\d+(\.\d+)?)((, *\d+(\.\d+)?){2})?")
_CHOICES = "centre, fit, fill, X,Y or X,Y,WIDTH,HEIGHT in pixels, or a table's file"


def check_placement(placement: str) -> None:
    if not (_word(placement) or _NUMBERS.fullmatch(placement) or Path(placement).is_file()):
        raise InputError(f"--placement {placement}: write {_CHOICES}.")


def place_images(scenes: Scenes, placement: str | None) -> None:
    """Place the images of the trials whose messages have not."""
    if placement and not _word(placement) and not _NUMBERS.fullmatch(placement):
        _place_by_table(scenes, Path(placement))
        placement = None
    if scenes.folder is None:
        if placement:
            raise InputError("--placement needs the images. Name their folder with --images.")
        return
    trials = scenes.trials.loc[[row for row in scenes.trials.index if not scenes.shown[row]]]
    column = _image_column(trials, scenes.folder)
    if column is None and not any(map(scenes.size_px, scenes.images)):
        raise InputError(
            f"--images {scenes.folder.root}: no column of the trials names one of its images, such "
            f"as {scenes.folder.images[0]}. Add one through --trials, or rename the images."
        )
    if column is None:
        return
    names = trials[column].dropna().astype("str")
    found = {n: scenes.add_image(n) for n in names.unique() if scenes.folder.matches(n)}
    if lacking := [name for name in names.unique() if name not in found]:
        scenes.note(f"{scenes.folder.root} has no image for the {column} {some(lacking)}.")
    stated = trials.reindex(columns=IMAGE_PLACE).apply(pd.to_numeric, errors="coerce")
    guessed = False
    for row, name in names[names.isin(found)].items():
        if size_px := scenes.size_px(found[name]):
            given = [] if placement else stated.loc[row].dropna().tolist()
            guessed |= not (placement or given) and size_px != scenes.resolution_px
            rect = _rect(placement, given, size_px, scenes.resolution_px)
            scenes.shown[row].append((found[name], rect))
    if guessed:
        where = "at the screen's centre" if scenes.resolution_px else "with their corner at (0, 0)"
        scenes.note(
            f"The images were taken to lie {where}, in their own size. If they did not, say where "
            f"with --placement: {_CHOICES}."
        )


def _word(placement: str) -> str | None:
    word = placement.lower().replace("center", "centre")
    return word if word in _WORDS else None


def _image_column(trials: pd.DataFrame, folder: SourceFolder) -> str | None:
    """The stimulus if it names images, or else the column that names the most."""
    skipped = ["participant", "trial", "task", "recording", *WORKING_COLUMNS]
    counts = {
        column: sum(bool(folder.matches(name)) for name in values.dropna().astype("str").unique())
        for column, values in trials.drop(columns=skipped, errors="ignore").items()
        if values.dtype.kind not in "fb"
    }
    best = "stimulus" if counts["stimulus"] else max(counts, key=counts.__getitem__)
    return best if counts[best] else None


def _rect(
    placement: str | None,
    numbers: list[float],
    size_px: tuple[float, float],
    screen_px: tuple[int, int] | None,
) -> Rect:
    if placement and _NUMBERS.fullmatch(placement):
        numbers = [float(word) for word in placement.split(",")]
    if len(numbers) in (2, 4):
        return Rect(*(*numbers, *size_px)[:4])
    if screen_px is None and placement:
        raise InputError(f"--placement {placement} needs the screen's size. Add --resolution.")
    (width, height), (screen_width, screen_height) = size_px, screen_px or size_px
    if _word(placement or "") == "fill":
        width, height = screen_width, screen_height
    elif _word(placement or "") == "fit":
        scale = min(screen_width / width, screen_height / height)
        width, height = width * scale, height * scale
    return Rect((screen_width - width) / 2, (screen_height - height) / 2, width, height)


def _place_by_table(scenes: Scenes, path: Path) -> None:
    """A row for each image of each stimulus: stimulus, image, x, y, and perhaps width, height."""
    ids = ("stimulus", *FILE_COLUMNS)
    table = read_table(path, expect=[*ids, *COLUMNS["x_px"]], text_columns=ids, note=scenes.note)
    stimulus, image = table.find(*ids), table.find(*FILE_COLUMNS, "stimulus")
    box = [table.find(*COLUMNS[name]) for name in Rect._fields]
    if not (stimulus and image and box[0] and box[1]):
        raise InputError(f"{path}: it needs the columns stimulus, image, x and y. Add them.")
    numbers = pd.DataFrame({column: table.numbers(column) for column in box if column})
    stimuli = scenes.trials["stimulus"].dropna()
    names, rows_of = Names(stimuli), stimuli.groupby(stimuli).groups
    for line, (name, file) in table.text[[stimulus, image]].fillna("").iterrows():
        for rows in map(rows_of.__getitem__, names.matches(name)):
            shown, given = scenes.add_image(file), numbers.loc[line].dropna().tolist()
            if len(given) != 4 and not (len(given) == 2 and scenes.size_px(shown)):
                raise InputError(
                    f"{path}, line {line}: it needs x and y, and width and height unless the "
                    "image is among those of --images. Fill them in."
                )
            for row in rows:
                scenes.shown[row].append(
                    (shown, Rect(*(*given, *(scenes.size_px(shown) or ()))[:4]))
                )
    if not any(map(names.matches, table.text[stimulus].dropna())):
        raise InputError(f"{path}: it names none of the trials' stimuli. Spell them alike.")
