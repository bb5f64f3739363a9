"""What a folder of results was made from, and which of its sections are still up to date."""

import hashlib
import json
import platform
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from analysis.dataset.tables import Dataset
from analysis.report.page import RenderedPart
from analysis.sections.context import Context
from analysis.sections.migrations import with_leads
from analysis.sections.paradigm import PARADIGMS
from stimuli_tools.common.extensions import active_extensions
from stimuli_tools.common.files import file_sha256
from stimuli_tools.common.outputs import results_in
from stimuli_tools.common.stored import load_json, versions

RECORD_FILE = "record.json"
SECTIONS_FILE = ".gazelab-sections.json"
LIBRARIES = (
    *("numpy", "pandas", "scipy", "scikit-learn", "skops", "numba"),
    *("matplotlib", "opendp", "torch", "transformers", "opacus"),
)


class SectionResult(BaseModel, frozen=True):
    """A finished section, as a later run with ``--only`` takes it over."""

    part: RenderedPart
    summary: list[str] = []
    files: list[str] = []
    inputs: dict[str, str] = {}
    """A digest of each thing that it depends on, by its name in a sentence."""
    made: str = "not run"


class _Sections(BaseModel):
    format_version: int = 1
    sections: dict[str, SectionResult]


def earlier_sections(folder: Path) -> dict[str, SectionResult]:
    """The sections that ran when `folder` was last written. An edited file is no longer theirs."""
    untouched = results_in(folder).untouched()
    if SECTIONS_FILE not in untouched:
        return {}
    sections = load_json(folder / SECTIONS_FILE, _Sections, newest=1).sections
    return {
        name: _taken_over(result, untouched)
        for name, result in sections.items()
        if result.inputs and not result.part.failed
    }


def _taken_over(result: SectionResult, untouched: Collection[str]) -> SectionResult:
    part = with_leads(result.part, result.summary)
    files = [file for file in result.files if file in untouched]
    return result.model_copy(update={"part": part, "files": files})


def save(folder: Path, record: Mapping[str, Any], sections: dict[str, SectionResult]) -> None:
    text = json.dumps({"format_version": 1, **record}, indent=1, ensure_ascii=False)
    (folder / RECORD_FILE).write_text(text, encoding="utf-8")
    (folder / SECTIONS_FILE).write_text(_Sections(sections=sections).model_dump_json(), "utf-8")


def describe(context: Context, data_digest: str, made: Mapping[str, str]) -> dict[str, Any]:
    """Everything that it takes to get the same tables again."""
    told = {"title", "notes", "simulated"}
    told |= set() if context.dataset.trials["rating"].count() else {"rating_of"}
    info = context.dataset.info.model_dump(mode="json", exclude=told)
    paradigm = context.paradigm
    unused = {key for kind in PARADIGMS.values() for key in kind.settings} - {*paradigm.settings}
    return {
        "paradigm": next((name for name in PARADIGMS if PARADIGMS[name] is type(paradigm)), None),
        "seed": context.seed,
        "label": context.label,
        "tasks": context.tested_tasks,
        "window_ms": context.window_ms and [f"{edge_ms:g}" for edge_ms in context.window_ms],
        "around": context.around,
        "extensions": active_extensions().sha256 or None,
        "simulated": context.dataset.info.simulated,
        "data_sha256": data_digest,
        "sections": dict(made),
        "settings": context.settings.model_dump(mode="json", exclude=unused),
        "dataset": info,
        "versions": versions(*LIBRARIES) | {"system": platform.platform()},
    }


def dataset_digest(dataset: Dataset) -> str:
    """A digest of the content, which exporting the same sessions again does not change."""
    tables = {
        name: [list(table), hashlib.sha256(_row_hashes(table)).hexdigest()]
        for name, table in dataset.tables.items()
    }
    files = [dataset.sample_files, dataset.image_files()]
    hashes = [{name: file_sha256(path) for name, path in kind.items()} for kind in files]
    return digest(
        [dataset.info.model_dump(exclude={"provenance", "title", "identity"}), tables, hashes]
    )


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def _row_hashes(table: pd.DataFrame) -> bytes:
    return pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes()
