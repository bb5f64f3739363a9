"""The validation study: who returns, their sessions, and their answers."""

import hashlib
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import chain, zip_longest

import pandas as pd

from analysis.dataset.store import load_dataset
from analysis.sections.context import Context
from analysis.sections.runner import Section
from protocols.clock import RealClock, VirtualClock
from protocols.display.base import Display, WindowlessDisplay
from protocols.display.pages import Pages
from protocols.gaze3p.observer import ReturningTendencies
from protocols.gaze3p.validation_list import ValidationList
from protocols.gaze3p.validation_study import (
    ValidationSession,
    failed_the_check,
    minutes_needed,
    scenery_of,
)
from protocols.observer.eye import Eye
from protocols.observer.mind import Mind
from protocols.observer.observer import Observer, WatchedDisplay
from protocols.stage import Stage
from protocols.storage.journal import Journal
from protocols.storage.records import Header
from protocols.texts import Texts
from stimuli_tools.common.corrections import Correction
from stimuli_tools.common.errors import InputError, some
from stimuli_tools.common.files import file_sha256, safe_name
from stimuli_tools.common.seeds import generator
from stimuli_tools.common.settings import suggest
from stimuli_tools.common.workers import Workers
from stimuli_tools.gaze3p.validation_items import ITEMS_FILE, ValidationSet
from study.design.differences import changed_values
from study.exporting import refresh
from study.folder import Study, lock_participant
from study.running.lab import open_window
from study.sessions.inventory import take_validation_inventory

LONG_SESSION_MIN = 60

_WORDING = re.compile(r"study\.toml\.(texts\.|validation\.introduction\b)")


def prepare(
    study: Study, participants: Sequence[str], seed: int, workers: Workers
) -> ValidationSet:
    """Make the items, for these participants or else for a draw that spreads over the blocks."""
    from analysis.gaze3p.validation.prepare import prepare_validation

    if take_validation_inventory(study).places:
        raise InputError(
            f"{study.validation_sessions} holds answers to the present items, which new ones would "
            "orphan. To begin again, move that folder and the validation folder elsewhere."
        )
    refresh(study.root, workers)
    settings = study.settings
    context = Context(
        load_dataset(study.data), settings.analysis, seed=seed, workers=workers, cache=study.cache
    )
    returning = list(participants) or _draw(context, settings.validation.participants)
    return prepare_validation(
        context, returning, settings.validation.items, study.validation, settings.validation.attack
    )


def review(study: Study, prepared: ValidationSet) -> tuple[str, list[str]]:
    """What to know before anyone is invited, and the reasons not to invite them yet."""
    from analysis.gaze3p.validation.manipulation import check_manipulation

    found, warnings = check_manipulation(prepared)
    minutes = max(
        minutes_needed(items, study.settings.validation) for items in prepared.items.values()
    )
    if minutes > LONG_SESSION_MIN:
        warnings.append(
            f"A session of {minutes:.0f} minutes is long. Lower items under [validation]."
        )
    english = study.settings.validation.texts_in_english
    if english and study.settings.texts.agree != Texts().agree:
        warnings.append(
            f"[texts] is translated, and these of [validation] are not: {some(english, 40)}."
        )
    return f"{found} Allow {minutes:.0f} minutes for the longest session.", warnings


def run(
    study: Study,
    participant: str,
    *,
    resume: bool,
    autopilot: bool,
    speed: float,
    tell: Callable[[str], None],
) -> Journal[Header]:
    """Run or resume one validation session in the real window."""
    if speed != 1 and not autopilot:
        raise InputError("--speed needs --autopilot.")
    prepared = ValidationSet.load(study.validation)
    with lock_participant(study, participant):
        journal = _journal_to_resume(
            study, prepared, participant, resume=resume, autopilot=autopilot
        )
        planted = _planted(study, prepared, None) if autopilot else None
        window = partial(open_window, study, RealClock(speed))
        return _run(study, prepared, participant, journal, window, planted, tell)


def simulate(study: Study, mapping: str | None = None) -> list[str]:
    """Let observers who prefer `mapping` finish every session, with no window. Returns whose."""
    prepared, done = ValidationSet.load(study.validation), _journals(study)
    names = [name for name in prepared.items if not (name in done and done[name].ended)]
    for name in names:
        with lock_participant(study, name):
            journal = _journal_to_resume(study, prepared, name, resume=name in done, autopilot=True)
            planted = _planted(study, prepared, mapping)
            if not _run(study, prepared, name, journal, _no_window, planted, lambda _: None).ended:
                raise KeyboardInterrupt  # The session took the Ctrl-C as a request to stop.
    return names


def _no_window() -> AbstractContextManager[Display]:
    return nullcontext(WindowlessDisplay(VirtualClock()))


def validation_sections(study: Study) -> list[Section]:
    """The report's section on the validation study, once that is prepared."""
    if not (study.validation / ITEMS_FILE).exists():
        return []
    from analysis.gaze3p.sections.validation import analyse_validation, draw

    journals = _journals(study)
    failed = [name for name, journal in journals.items() if failed_the_check(journal)]
    rows = [
        {"participant": name} | item.values
        for name, journal in journals.items()
        for item in journal.finished.values()
    ]
    inputs = (
        file_sha256(study.validation / ITEMS_FILE),
        hashlib.sha256(repr((rows, failed)).encode()).hexdigest(),
    )
    answers = pd.DataFrame(rows)
    return [
        Section(
            "validation",
            "Validation study",
            lambda context: analyse_validation(
                answers, study.validation, failed, context.settings.statistics.alpha
            ),
            draw,
            inputs=inputs,
        )
    ]


def _draw(context: Context, count: int) -> list[str]:
    rng = generator(context.seed, "returning")
    blocks = context.included("search").groupby("block", dropna=False)["participant"].unique()
    in_turn = chain.from_iterable(zip_longest(*(rng.permutation(list(names)) for names in blocks)))
    return sorted([str(name) for name in in_turn if name is not None][:count])


def _journals(study: Study) -> dict[str, Journal[Header]]:
    inventory = take_validation_inventory(study)
    inventory.warn()
    return {journal.header.participant: journal for journal in inventory.sessions}


def _conditions(study: Study, prepared: ValidationSet, participant: str) -> dict[str, object]:
    settings = study.settings.model_dump(mode="json", include={"validation", "texts", "appearance"})
    items = [item.model_dump(mode="json") for item in prepared.items[participant]]
    return {"study.toml": settings, "items": items}


def _journal_to_resume(
    study: Study, prepared: ValidationSet, participant: str, *, resume: bool, autopilot: bool
) -> Journal[Header] | None:
    if participant not in prepared.items:
        raise InputError(
            f"'{participant}' has no validation items. Those who do: {', '.join(prepared.items)}."
        )
    if not prepared.usefulness:
        raise InputError(
            f"{study.validation} was prepared by an earlier release, whose screens are gone. Its "
            "answers can still be analysed. For new sessions, move that folder and "
            f"{study.validation_sessions.name} elsewhere, and run `gazelab validation prepare`."
        )
    if autopilot and not prepared.simulated:
        raise InputError(
            "This study is real, and simulated answers never mix with it. Try it in `gazelab demo`."
        )
    journal = take_validation_inventory(study).find(participant)
    if journal is None:
        if resume:
            raise InputError(f"'{participant}' has no validation session yet. Leave out --resume.")
        return None
    if journal.ended or not resume:
        remedy = "It is complete." if journal.ended else "Add --resume to go on with it."
        raise InputError(
            f"'{participant}' has a validation session, which is never overwritten. {remedy}"
        )
    _refuse_changes(journal, _conditions(study, prepared, participant))
    return journal


def _refuse_changes(journal: Journal[Header], conditions: dict[str, object]) -> None:
    """A validation session goes on only as it began. Other wording is stored as a correction."""
    differences = changed_values(journal.header.conditions, conditions)
    found = [each for each in differences if " was added, as " not in each]  # By a later release.
    if changes := [each for each in found if not _WORDING.match(each)]:
        raise InputError(
            f"{journal.folder} cannot be resumed, as the study has changed since it began: "
            f"{some(changes, 5)}. Undo that; its session.json holds the earlier settings."
        )
    recorded = [each.text for each in journal.corrections if each.action == "reword"]
    if found and recorded[-1:] != ["; ".join(found)]:
        journal.correct(Correction(action="reword", text="; ".join(found)))


def _planted(study: Study, prepared: ValidationSet, mapping: str | None) -> Sequence[float]:
    name = mapping or study.settings.analysis.privacy.mapping
    if name not in prepared.budgets:
        raise InputError(f"The items have no mapping '{name}'. {suggest(name, prepared.budgets)}")
    return prepared.budgets[name]


def _run(
    study: Study,
    prepared: ValidationSet,
    participant: str,
    journal: Journal[Header] | None,
    open_display: Callable[[], AbstractContextManager[Display]],
    planted: Sequence[float] | None,
    tell: Callable[[str], None],
) -> Journal[Header]:
    """With a `planted` mapping, the simulated observer answers."""
    settings, screen = study.settings, study.rig.screen
    pages = Pages(screen, settings.appearance)
    wording = settings.validation, settings.texts, settings.design
    rows = ValidationList(prepared, participant, *wording, settings.scale.levels, pages)
    scenery = scenery_of(rows, study.validation)
    header = Header(
        participant=participant,
        simulated=prepared.simulated,
        conditions=_conditions(study, prepared, participant),
    )
    with open_display() as display:
        if planted is not None:
            mind = Mind(participant, seed=prepared.seed, effect=1, screen=screen)
            eye = Eye(mind.traits, mind.rng("eye"))
            observer = Observer(ReturningTendencies(mind, planted), eye, screen, {})
            display = WatchedDisplay(display, observer, autopilot=True)
        folder = study.validation_sessions / safe_name(participant)
        journal = journal or Journal.create(folder, header)
        ValidationSession(rows, scenery, journal, Stage(display, pages), tell).run()
    return journal
