"""The conditions that a visit runs under, which its journal stores.

They are plain JSON, with these keys:

``study.toml``, ``rig.toml``
    The settings that shape a session.
``lists``
    For each task, the ``columns`` that its steps use, and its ``rows`` with only those cells.
``files``
    The `Fingerprint` of each image, by its ID.
``code``
    For each task in Python, a hash of its function and of all that this uses in its file.
``measured``
    For each task, "first" if one screen of each trial is measured, and that is the first or the one
    with ``stimulus = true``. Otherwise "all".
"""

import ast
import copy
import hashlib
import inspect
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from protocols.planning.planned import Row, stored_list, used_columns
from protocols.planning.planner import Planner
from protocols.registration import RegisteredSettings
from protocols.steps.show import Show, measured_steps
from protocols.storage.journal import Visit
from protocols.storage.migrations import conditions_from_plan
from protocols.storage.records import Conditions
from protocols.tasks.registry import task_function
from protocols.tracker.settings import TrackerSettings
from stimuli_tools.catalogue import Picture, fingerprints
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import file_sha256
from stimuli_tools.common.settings import validate
from stimuli_tools.migrations import is_cut_off
from study.folder import Study
from study.settings import StudySettings

_PROTOCOL = set(RegisteredSettings.model_fields)


def current_conditions(study: Study, planner: Planner) -> Conditions:
    """The conditions that the next visit would get."""
    lists, code = {}, {}
    for task, rows in planner.lists.items():
        cells = [_cells(planner, task, row) for row in rows]
        lists[task] = stored_list(cells, columns_in_use(study, task, cells))
        if source := _task_source(study, task):
            code[task] = hashlib.sha256(source.encode()).hexdigest()[:16]
    return {
        "study.toml": study.settings.model_dump(mode="json", include=_PROTOCOL),
        "rig.toml": {
            "screen": study.rig.screen.model_dump(mode="json"),
            "monitor": {"refresh_hz": study.rig.monitor.refresh_hz},
            "tracker": study.rig.tracker.model_dump(mode="json", exclude={"address"}),
        },
        "lists": lists,
        "files": fingerprints(planner.catalogue.pictures.values()),
        "code": code,
        "measured": {task: _measured(study, task, rows) for task, rows in planner.lists.items()},
    }


def _measured(study: Study, task: str, rows: Iterable[Row]) -> str:
    """Tell whether a task measures only the "first" screen of a trial, or "all".

    Releases 0.1 and 0.2 measured only the first, so one study.toml can now mean another design.
    """
    is_stated = any(
        "stimulus" in step for step in study.settings.active_tasks[task].as_list().steps
    )
    for row in rows:
        shows = [step for step in row.steps if isinstance(step, Show)]
        measured = measured_steps(shows)
        skips_caption = not is_stated and shows[0].is_empty and measured[0] is not shows[0]
        if len(measured) > 1 or skips_caption:
            return "all"
    return "first"


def columns_in_use(study: Study, task: str, rows: Iterable[dict[str, Any]]) -> list[str]:
    """The columns of a task's list that decide what participants go through."""
    table = study.settings.active_tasks[task].model_dump(mode="json")
    return used_columns(table, rows, _task_source(study, task))


def conditions_of(visit: Visit, folder: Path) -> Conditions:
    """A visit's conditions, as this release would store them. `folder` is the session's."""
    stored = conditions_from_plan(visit.conditions, visit.plan, folder)
    with suppress(ValidationError):
        settings = StudySettings.model_validate(stored["study.toml"])
        stored = stored | {"study.toml": settings.model_dump(mode="json", include=_PROTOCOL)}
    return stored


def as_it_was(study: Study, visit: Visit) -> Study:
    """The study with the settings and the screen that a visit began with.

    What shapes no session, such as the tracker's address, stays as it is today.
    """
    source = "The settings that the session stored"
    stored = validate(StudySettings, visit.conditions["study.toml"], source)
    tracker = study.rig.tracker.model_dump() | visit.conditions["rig.toml"]["tracker"]
    earlier = copy.copy(study)
    earlier.settings = study.settings.model_copy(update={k: getattr(stored, k) for k in _PROTOCOL})
    earlier.rig = study.rig.model_copy(
        update={"screen": visit.screen, "tracker": validate(TrackerSettings, tracker, source)}
    )
    return earlier


def check_images(study: Study, pictures: Iterable[Picture]) -> None:
    """Refuse images that are missing, or no longer as they were prepared."""
    hashes = {file: sha256 for picture in pictures for file, sha256 in picture.hashes.items()}
    bad = [file for file, sha256 in hashes.items() if not _is_whole(study.stimuli / file, sha256)]
    if bad:
        raise InputError(
            f"{study.stimuli}: {len(bad)} image(s) are missing, cut off or changed, the first "
            f"being {bad[0]}. Restore them from your backup or, if the study still uses them, run "
            "`gazelab stimuli` again."
        )


def _cells(planner: Planner, task: str, row: Row) -> dict[str, Any]:
    """The columns of a generated row do not name its images, so those are added."""
    if not row.stimulus:
        return row.columns
    images = " ".join(sorted(planner.pictures_of(task, [row])))
    return row.columns | {"images": images, "block": row.block}


def _is_whole(image: Path, sha256: str) -> bool:
    return image.is_file() and file_sha256(image) == sha256 and not is_cut_off(image)


def _task_source(study: Study, task: str) -> str:
    """The code of a task in Python, without comments. Empty for a task of any other kind.

    Only the statements of its file that the function needs count, so that editing a feature in the
    same file makes no new design version.
    """
    function = inspect.unwrap(task_function(study.settings, task))
    file = Path(getattr(getattr(function, "__code__", None), "co_filename", ""))
    if function.__module__.startswith("protocols.") or not file.is_file():
        return ""
    statements = ast.parse(file.read_bytes()).body
    line = function.__code__.co_firstlineno
    needed = [next(each for each in statements if line <= (each.end_lineno or 0))]
    for statement in needed:  # The list grows as further names are met.
        names = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
        needed += [each for each in statements if each not in needed and _defines(each) & names]
    return "\n".join(map(ast.unparse, needed))


def _defines(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}
