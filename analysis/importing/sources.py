"""The files behind the paths that the user names, and what kind each is."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from analysis.importing.bids.runs import Run, find_root, find_runs
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.text import GZIP_SIGNATURE

_RECORDING_ENDING = re.compile(r"\.(asc|edf)(\.gz)?$", re.IGNORECASE)
_TABLE_ENDINGS = (".csv", ".tsv", ".xlsx")
_RECORDING_START = re.compile(
    rb"SR_RESEARCH|(\xef\xbb\xbf)?\s*"
    rb"(\*\*|MSG\s|START\s|[SE](FIX|SACC|BLINK) |[\d.]+\s+[-\d.])"
)


@dataclass(frozen=True)
class Source:
    """One piece of work: a table, a tracker's file or a BIDS run."""

    path: Path
    """As the user wrote it, for messages."""
    absolute: Path
    participant: str = ""
    """Whose it is, going by its name."""
    is_recording: bool = False
    run: Run | None = None

    @property
    def files(self) -> list[Path]:
        return self.run.files if self.run else [self.absolute]


def find_sources(paths: Iterable[Path]) -> list[Source]:
    """Expand folders into their recordings or BIDS runs. A file that is named twice counts once."""
    files: dict[Path, Path] = {}
    runs: dict[Path, Source] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Check the path.")
        if is_bids(path):
            for run in find_runs(path):
                runs[run.path] = Source(Path(run.path.name), run.path, run=run)
        else:
            files |= {
                file.resolve(): file for file in (_recordings_in(path) if path.is_dir() else [path])
            }
    recordings = {absolute for absolute in files if _is_recording(absolute)}
    names = _participants([absolute for absolute in files if absolute in recordings])
    names |= _table_names([absolute for absolute in files if absolute not in recordings])
    return [
        *(Source(path, a, names[a], a in recordings) for a, path in files.items()),
        *runs.values(),
    ]


def is_bids(path: Path) -> bool:
    """Whether a path is a BIDS dataset, a participant's folder in one, or a recording there."""
    if path.is_file():
        return path.name.endswith("_physio.tsv.gz")
    is_part = path.resolve() == find_root(path) or path.name.startswith(("sub-", "ses-"))
    return is_part and (find_root(path) / "dataset_description.json").is_file()


def _recordings_in(folder: Path) -> list[Path]:
    """An EDF file is left out where its ASC conversion lies beside it."""
    found = sorted(p for p in folder.rglob("[!.]*") if _RECORDING_ENDING.search(p.name))
    distinct: dict[tuple[Path, str], Path] = {}
    for path in sorted(found, key=lambda path: path.suffix.lower() == ".edf"):
        distinct.setdefault((path.parent, _stem(path)), path)
    if not distinct:
        raise InputError(
            f"{folder} holds no ASC or EDF file, and is no BIDS dataset. Name tables one by one."
        )
    return sorted(distinct.values())


def _is_recording(path: Path) -> bool:
    if _RECORDING_ENDING.search(path.name):
        return True
    if path.name.lower().removesuffix(".gz").endswith(_TABLE_ENDINGS):
        return False
    with path.open("rb") as file:
        start = file.read(4000)
    if start.startswith(GZIP_SIGNATURE):
        with suppress(zlib.error):
            start = zlib.decompressobj(wbits=31).decompress(start, 1000)
    return _RECORDING_START.match(start) is not None


def _stem(path: Path) -> str:
    return Path(re.sub(r"(?i)\.gz$", "", path.name)).stem


def _table_names(paths: list[Path]) -> dict[Path, str]:
    """Name each table by its file, and by its folder too where others have the same name."""
    counts = Counter(_stem(path) for path in paths)
    return {p: f"{p.parent.name}/" * (counts[_stem(p)] > 1) + _stem(p) for p in paths}


def _participants(paths: list[Path]) -> dict[Path, str]:
    """Name each recording by its file or, where files share a name, also by their folders."""
    names = {path: _stem(path) for path in paths}
    for depth in range(max((len(path.parents) for path in paths), default=0)):
        counts = Counter(names.values())
        for path in (path for path in paths if counts[names[path]] > 1):
            twins = [p for p in paths if p.parent == path.parent and _stem(p) == _stem(path)]
            if len(twins) > 1:
                raise InputError(
                    f"{twins[0]} and {twins[1].name} look like one recording in two forms. "
                    "Import one of them."
                )
            names[path] = "/".join([*path.parent.parts[-depth - 1 :], _stem(path)])
    return names
