"""The tables of participants and trials, and what changes them."""

from typing import Any

import pandas as pd
from pydantic import BaseModel

import study
from stimuli_tools import GazelabError
from stimuli_tools.common.errors import without_warnings
from study import Browser

TRIAL_KEY = ["participant", "task", "trial"]
MOST_AWAITED_TRIALS = 200
"""With more trials, the page is shown at once, and gets their quality when that is measured."""


class ExcludeRequest(BaseModel):
    """The arguments of `study.exclude`."""

    participant: str
    reason: str = ""
    task: str | None = None
    trial: int | None = None
    undo: bool = False


def about(browser: Browser) -> dict[str, Any]:
    """What is known without reading any data."""
    return {
        "title": browser.settings.title,
        "is_study": browser.is_study,
        "background": browser.settings.appearance.background if browser.is_study else None,
        "limits": browser.settings.analysis.exclusion,
    }


def tables(browser: Browser) -> dict[str, Any]:
    data = browser.outline()
    quality = browser.quality(wait_s=None if len(data.trials) <= MOST_AWAITED_TRIALS else 0)
    judged = ["eye", "accuracy_deg", "data_loss"]
    trials = data.trials.drop(columns=judged, errors="ignore")
    if quality is not None:
        trials = trials.merge(quality, "left", on=TRIAL_KEY)
    return {
        "title": data.info.title,
        "simulated": data.info.simulated,
        "is_measuring": quality is None,
        "participants": columns_of(data.participants.drop(columns=judged[1:], errors="ignore")),
        "trials": columns_of(trials),
    }


def columns_of(table: pd.DataFrame) -> dict[str, list[Any]]:
    """The columns that hold anything."""
    cells = {
        str(name): each.to_numpy(object, na_value=None).tolist() for name, each in table.items()
    }
    return {name: own for name, own in cells.items() if any(cell is not None for cell in own)}


def exclude(browser: Browser, asked: ExcludeRequest) -> str:
    return study.exclude(browser.home, **asked.model_dump()).describe()


def export(browser: Browser) -> list[str]:
    """Do what ``gazelab export`` does, and return its problems."""
    if not browser.may_export:
        raise GazelabError("This is a dataset. To export, view the study's own folder.")
    with without_warnings():
        return study.export(browser.home).problems
