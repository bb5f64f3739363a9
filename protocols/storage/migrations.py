"""What sessions of earlier formats need. Their files are never rewritten.

Formats 1 and 2 stored neither the lists nor a design version, and a later visit had no conditions
of its own. They measured one screen of each trial. Format 1 stored no time but that of a run's
start.
"""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from protocols.planning.planned import SessionPlan, stored_list, used_columns
from protocols.tasks.settings import Tasks
from protocols.tracker.settings import CalibrationType
from stimuli_tools.catalogue import fingerprints
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.stored import read_json

_OWN_FIELDS = ("attribute", "is_private", "cue")


def calibration_type_of(stored: dict[str, Any]) -> CalibrationType:
    """A session from before the setting existed has no such key, and used HV13."""
    return stored["rig.toml"]["tracker"].get("calibration_type", "HV13")


def conditions_from_plan(stored: dict[str, Any], plan: SessionPlan, folder: Path) -> dict[str, Any]:
    """Add what the plan tells of the lists and images, where the conditions do not have them.

    A plan holds only the rows of one list at one visit, which ``only`` then names.
    """
    if "lists" in stored:
        return stored
    code = "\n".join(path.read_text("utf-8", "replace") for path in folder.glob("extensions/*.py"))
    lists = {}
    for task in plan.tasks:
        rows = {trial.origin: trial.row for trial in plan.trials_of(task) if trial.origin}
        table = stored["study.toml"]["tasks"].get(task, {})
        if rows and table.get("list"):
            cells = [rows[origin] for origin in sorted(rows, key=lambda text: (len(text), text))]
            lists[task] = stored_list(cells, used_columns(table, cells, code))
            lists[task]["only"] = {"list": plan.list_name, "visit": plan.visit}
    return stored | {
        "lists": lists,
        "files": fingerprints(plan.pictures.values()),
        "code": {},
        "measured": dict.fromkeys(plan.tasks, "first"),
    }


def upgrade_plan(plan: Any) -> Any:
    """A trial of Gaze3P had fields of its own, where it now has a row like any other."""
    trials = plan.get("trials", ()) if isinstance(plan, dict) else ()
    if not isinstance(trials, list | tuple) or not any(map(_has_own_fields, trials)):
        return plan
    upgraded = [_with_row(trial) if _has_own_fields(trial) else trial for trial in trials]
    return plan | {"trials": upgraded, "has_blocks": True, "rating_of": "privacy"}


def _has_own_fields(trial: Any) -> bool:
    return isinstance(trial, dict) and trial.get("attribute") is not None


def _with_row(trial: dict[str, Any]) -> dict[str, Any]:
    row = {name: trial.get(name) for name in _OWN_FIELDS}
    if trial.get("task") != "search" or trial.get("kind") == "attention":
        del row["cue"]  # It was stored for every trial, and shown in these only.
    return {key: value for key, value in trial.items() if key not in _OWN_FIELDS} | {"row": row}


def measured_as_begun(tasks: Tasks, sessions: Path) -> Tasks:
    """Go on measuring one screen where these formats did, so that all sessions can be pooled.

    A task that marks a step with ``stimulus = true`` is measured as it says.
    """
    earliest = next(filter(_is_early, sorted(sessions.glob("*/session.json"))), None)
    if earliest is None:
        return tasks
    with suppress(InputError, KeyError, TypeError):  # Whoever opens the session reports that.
        for name in read_json(earliest)["conditions"]["study.toml"]["tasks"]:
            steps = [dict(step) for step in tasks.table(name).as_list().steps]
            shows = [step for step in steps if step["do"] == "show" and "stimulus" not in step]
            if len(shows) > 1 and not any(step.get("stimulus") for step in steps):
                shows[0]["stimulus"] = True
                task = tasks.table(name).model_copy(update={"steps": tuple(steps)})
                tasks = tasks.model_copy(update={name: task})
    return tasks


def _is_early(header: Path) -> bool:
    """Only the first line is read, since a header holds its whole plan."""
    with suppress(OSError), header.open("rb") as file:
        return bool(re.search(rb'"format_version": ?[12],', file.read(40)))
    return False
