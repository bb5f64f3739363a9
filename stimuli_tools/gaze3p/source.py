"""Reading VISPR or a labelled folder, and leaving out the files that cannot be shown."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath

from stimuli_tools.common.errors import InputError, some, warn
from stimuli_tools.common.workers import Workers
from stimuli_tools.gaze3p.design import Design
from stimuli_tools.gaze3p.label_table import read_labels
from stimuli_tools.gaze3p.labels import Labelled, make_candidates
from stimuli_tools.gaze3p.sampling.pool import Candidate
from stimuli_tools.gaze3p.vocabulary import UNNAMED_SAFE
from stimuli_tools.sources.area_table import read_areas
from stimuli_tools.sources.folder import SourceFolder
from stimuli_tools.sources.photos import Inspection, inspect_photo

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")
AREA_TABLES = ("areas", "aois")
# Outlines drawn by hand often overshoot the edge a little.
OVERSHOOT_SHARE = 0.02


def read_source(
    path: Path, design: Design, labels: Path | None = None, areas: Path | None = None
) -> tuple[SourceFolder, list[Candidate]]:
    """Read the labels and areas in a folder. `path` may also be the label table within it."""
    for named in filter(None, (path, labels, areas)):
        if not named.exists():
            raise InputError(f"{named}: no such file or folder. Check the path.")
    if path.is_file():
        if path.suffix.lower() not in (*TABLE_SUFFIXES, ".txt"):
            raise InputError(f"{path} is a file. Name the folder of images; unpack archives first.")
        path, labels = path.parent, labels or path
    source = SourceFolder(path)
    if not source.images:
        raise InputError(f"{path} holds no images. Name their folder; unpack archives first.")
    candidates = make_candidates(_read_images(source, design, labels), source, design)
    if areas := areas or _table_named(source, AREA_TABLES):
        found = read_areas(areas, source, {each.file: each.is_private for each in candidates})
        candidates = [each._replace(areas=tuple(found[each.file])) for each in candidates]
    return source, candidates


class Inspector:
    """Opens each file once, and notes damaged files and second copies in the source."""

    def __init__(self, source: SourceFolder, workers: Workers) -> None:
        self._source, self._workers = source, workers
        self._first_with: dict[str, str] = {}
        self._seen: set[str] = set()

    def unusable(self, candidates: Iterable[Candidate]) -> set[str]:
        """The ids of those that turn out to be unusable, among the ones not inspected before."""
        new = [each for each in candidates if each.id not in self._seen]
        paths = [self._source.root.absolute() / each.file for each in new]
        found = self._workers.map(inspect_photo, paths, "Checking images")
        self._seen.update(each.id for each in new)
        return {
            each.id
            for each, inspection in zip(new, found, strict=True)
            if not self._accept(each, inspection)
        }

    def _accept(self, candidate: Candidate, found: Inspection) -> bool:
        file, skipped = candidate.file, self._source.skipped
        if found.fault:
            skipped["that are corrupt or unreadable"].append(f"{file} ({found.fault})")
            return False
        first = self._first_with.setdefault(found.fingerprint, file)
        if first != file:
            skipped["that are duplicates"].append(f"{file} (same as {first})")
            return False
        _check_areas(candidate, found.size_px)
        return True


def _check_areas(candidate: Candidate, size_px: tuple[int, int]) -> None:
    width, height = size_px
    for area in candidate.areas:
        left, right = area.x_px / width, (area.x_px + area.width_px) / width
        top, bottom = area.y_px / height, (area.y_px + area.height_px) / height
        message = (
            f"{candidate.file}: the area '{area.name}' reaches outside the image, which is "
            f"{width} by {height} pixels when upright. Correct it in the table of areas."
        )
        if max(left, top) >= 1 or min(right, bottom) <= 0:
            raise InputError(message)
        if max(-left, -top, right - 1, bottom - 1) > OVERSHOOT_SHARE:
            warn(message)


def _read_images(source: SourceFolder, design: Design, table: Path | None) -> dict[str, Labelled]:
    table = table or _table_named(source, ("labels",))
    if table is None and is_vispr(source):
        return read_vispr(source)
    table = table or _only_table(source, lambda stem: stem not in AREA_TABLES)
    if table is None:
        raise InputError(
            f"{source.root} has neither a table of labels nor VISPR's annotations. "
            "Save a labels.csv like this in it, or name one with --labels:\n"
            f"  file,labels,private\n  {source.images[0]},credit card,yes\n  park.jpg,tree,no"
        )
    return read_labels(table, source, design)


def _table_named(source: SourceFolder, stems: tuple[str, ...]) -> Path | None:
    return _only_table(source, lambda stem: stem in stems)


def _only_table(source: SourceFolder, accepts: Callable[[str], bool]) -> Path | None:
    files = [f for f in source.ending_in(*TABLE_SUFFIXES) if accepts(PurePosixPath(f).stem.lower())]
    files = [file for file in files if "/" not in file] or files
    if len(files) > 1:
        raise InputError(
            f"{source.root} has several tables: {some(files)}. "
            "Say which to use with --labels or --areas."
        )
    return source.root / files[0] if files else None


def is_vispr(source: SourceFolder) -> bool:
    return any(_annotation(source.root / file) for file in source.ending_in(".json"))


def read_vispr(source: SourceFolder) -> dict[str, Labelled]:
    """The labels of each image file, wherever under the folder it was unpacked."""
    images: dict[str, Labelled] = {}
    for file in source.ending_in(".json"):
        annotation = _annotation(source.root / file)
        if annotation is None:
            source.skipped["that are not VISPR annotations, or are damaged"].append(file)
            continue
        name, labels = annotation
        place = str(source.root / file)
        if image := source.find(name, place) or source.find(PurePosixPath(name).name, place):
            images.setdefault(image, Labelled()).labels.extend(labels)
        else:
            source.skipped["that are annotated but not in the folder"].append(name)
    return images


def _annotation(path: Path) -> tuple[str, list[str]] | None:
    try:
        values = json.loads(path.read_bytes())
        name, labels = values["image_path"], values.get("labels")
        if labels is None:
            labels = [label for group in values["attributes"].values() for label in group]
        if values.get("safe") and not labels:
            labels = [UNNAMED_SAFE]
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
    is_text = isinstance(labels, list) and all(isinstance(each, str) for each in (name, *labels))
    return (name, labels) if is_text else None
