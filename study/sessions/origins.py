"""How each value of a study's dataset came about, which decides whether it may be shared."""

import re
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from analysis.dataset.schema import TABLES
from analysis.dataset.sharing import ANSWER, DESIGN, GAZE, ORIGINS, QUESTIONNAIRE, TYPED
from protocols.steps.answers import Answer, Value
from protocols.steps.base import Step
from protocols.steps.questions import Type
from protocols.steps.show import Show, is_measured
from protocols.steps.showing import DISPLAY_CHANGE
from protocols.steps.waits import Feedback, Fixate
from protocols.storage.journal import Visit
from stimuli_tools.common import messages
from study.sessions.inventory import SessionJournal

_OF_STIMULUS = (
    *("stimulus_duration_ms", "dropped_frames", "correct", "timed_out"),
    *("search_rt_ms", "click_x_px", "click_y_px", "clicked_image", "clicked_item"),
)
"""gazelab's own columns that keys, clicks and the clock decide, in a trial that gaze cannot end."""
_OF_A_CLICK = ("click_x_px", "click_y_px", "clicked_image", "clicked_item")
_UNKNOWN = "unknown"
_VERSION_SUFFIX = re.compile(r"_v\d+$")
_RESPONSE = Answer("the response", rt_ms=0.0, correct=True)


def origins_in(
    sessions: Sequence[SessionJournal], tables: Mapping[str, pd.DataFrame]
) -> dict[str, dict[str, str]]:
    """The ``info.origins`` of the dataset that these sessions and tables make."""
    recorded: dict[str, str] = {}
    timing: dict[str, str] = {}
    texts = [messages.PHASE, messages.TRIGGER, messages.SOUND_ONSET, DISPLAY_CHANGE]
    for session in sessions:
        finished, python_tasks = session.finished, _python_tasks(session)
        for planned in session.header.plan.trials:
            if planned.key not in finished:
                continue
            is_python = planned.task in python_tasks
            is_timed_by_gaze = is_python or _is_timed_by_gaze(planned.steps)
            _add(timing, planned.task, GAZE if is_timed_by_gaze else ANSWER)
            known = _of_steps(planned.steps, is_python=is_python)
            for column, value in finished[planned.key].values.items():
                if value is not None:
                    _add(recorded, column, known.get(column) or _of_other(column, value, is_python))
            texts += [text for step in planned.steps for text, _ in step.marks]
    # Where gaze has no part in them, a copy keeps these two, and so excludes as the study does.
    of_attention = {"attention_failed": ANSWER} if recorded.get("correct") == ANSWER else {}
    of_repeats = {} if GAZE in timing.values() else {"times_shown": ANSWER}
    return {
        "participants": dict(_of_participants(sessions, tables["participants"])) | of_attention,
        "trials": dict(_of_trials(recorded, tables["trials"])) | of_repeats,
        "messages": dict.fromkeys(texts, DESIGN),
        "timing": timing,
    }


def _add(origins: dict[str, str], name: str, origin: str) -> None:
    origins[name] = max(origins.get(name, DESIGN), origin, key=[*ORIGINS, _UNKNOWN].index)


def _python_tasks(session: SessionJournal) -> set[str]:
    """The tasks that the user's own code ran. It sees the gaze, and can store anything."""
    return {task for visit in session.visits for task in _python_tasks_at(visit)}


def _python_tasks_at(visit: Visit) -> set[str]:
    settings, plan = visit.conditions["study.toml"], visit.plan
    without_steps = {
        task for task in plan.tasks if not settings["tasks"].get(task, {}).get("steps")
    }
    if settings.get("session", {}).get("extensions"):
        return without_steps
    # The tasks that come with gazelab have no steps in the settings either.
    return without_steps - {trial.task for trial in plan.trials if "attribute" in trial.columns}


def _is_timed_by_gaze(steps: Sequence[Step]) -> bool:
    """Whether gaze can end a step. A dot before the first measured one does not count."""
    first = next((n for n, step in enumerate(steps) if is_measured(step, steps)), 0)
    counted = [step for n, step in enumerate(steps) if n >= first or not isinstance(step, Fixate)]
    return any(step.follows_gaze for step in counted)


def _of_steps(steps: Sequence[Step], *, is_python: bool) -> dict[str, str]:
    """The origin of each column that one of these steps can fill."""
    origins: dict[str, str] = {}
    is_timed_by_gaze = is_python or _is_timed_by_gaze(steps)
    if not is_timed_by_gaze:
        origins = dict.fromkeys(_OF_STIMULUS, ANSWER)
    for step in steps:
        # Feedback repeats an earlier step's outcome, and Python may run any step on a condition.
        is_free = not (step.follows_gaze or is_python)
        if isinstance(step, Feedback) and is_timed_by_gaze:
            is_free = False
        measured = [step.duration_column, f"{step.name}_dropped_frames"]
        if isinstance(step, Show) and step.click:
            measured += [step.column_prefix + name for name in _OF_A_CLICK]
        columns = step.columns(_RESPONSE) | dict.fromkeys(filter(None, measured))
        for column, value in columns.items():
            if isinstance(step, Type) and value == _RESPONSE.response:
                _add(origins, column, TYPED)
            else:
                _add(origins, column, ANSWER if is_free else GAZE)
    return origins


def _of_other(column: str, value: Value, is_python: bool) -> str:
    """A recorded value that no step's answer explains. gazelab's own numbers are measurements."""
    if column in ("rating", "rating_rt_ms") and not is_python:
        return ANSWER
    if column in TABLES["trials"] or not (is_python or isinstance(value, str)):
        return GAZE
    return _UNKNOWN


def _of_trials(recorded: Mapping[str, str], trials: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """What no trial recorded, and gazelab did not add, is a column of a list."""
    for column in trials:
        # A list's column gives way to a recorded one as var_NAME, and is still the list's.
        origin = recorded.get(column) or recorded.get(_VERSION_SUFFIX.sub("", column))
        if origin is None and column not in TABLES["trials"]:
            yield column, DESIGN
        elif origin not in (None, _UNKNOWN):
            yield column, origin


def _of_participants(
    sessions: Sequence[SessionJournal], participants: pd.DataFrame
) -> Iterator[tuple[str, str]]:
    asked = {"vision": QUESTIONNAIRE}
    for visit in (visit for session in sessions for visit in session.visits):
        for question in visit.conditions["study.toml"]["questionnaire"]["questions"]:
            _add(asked, question["id"], TYPED if question["kind"] == "text" else QUESTIONNAIRE)
    for column in participants.columns.difference(list(TABLES["participants"])):
        origin = asked.get(column) or asked.get(_first_name(column))
        if origin or column in ("group", "task_order"):
            yield column, origin or DESIGN


def _first_name(column: str) -> str:
    """A column's name before it had to give way to gazelab's, or to an earlier design version's."""
    return _VERSION_SUFFIX.sub("", re.sub(r"^(var_)+", "", column))
