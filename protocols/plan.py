"""Drawing a participant's plan: the order of tasks and trials, and where each target lies."""

import numpy as np

from protocols.planned import Plan, PlannedTrial
from protocols.settings import ProtocolSettings
from protocols.tasks.base import Task
from stimuli_tools.catalogue import Catalogue, Item, Kind
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.seeds import generator
from stimuli_tools.geometry import Rect
from stimuli_tools.layout import arrange


def make_plan(
    settings: ProtocolSettings,
    catalogue: Catalogue,
    area: Rect,
    *,
    participant: str,
    block: int,
    seat: int,
) -> Plan:
    """Plan one session. `seat` counts the participants of a block from 0."""
    check_catalogue(settings, catalogue)
    rng = generator(settings.seed, "plan", participant)
    trials = []
    for name in map(str, rng.permutation(list(settings.tasks.active))):
        kinds: tuple[Kind, ...] = ("practice", "main", "attention")
        practice, main, checks = (catalogue.items_of(name, kind, block) for kind in kinds)
        positions = _target_positions([*practice, *main], catalogue, settings.seed, seat)
        order = [*_shuffled(practice, rng), *_with_checks(_shuffled(main, rng), checks, rng)]
        for number, item in enumerate(order, start=1):
            target = catalogue.pictures[item.target]
            trials.append(
                PlannedTrial(
                    task=name,
                    trial=number,
                    kind=item.kind,
                    stimulus=arrange(item, catalogue, area, positions.get(item.id, 0)),
                    attribute=target.attribute,
                    is_private=target.is_private,
                    cue=settings.design.name_of(target.attribute),
                )
            )
    shown = [placement.image for trial in trials for placement in trial.stimulus.placements]
    return Plan(trials=tuple(trials), pictures={name: catalogue.pictures[name] for name in shown})


def check_catalogue(settings: ProtocolSettings, catalogue: Catalogue) -> None:
    """Refuse stimuli that were prepared for another design."""
    for block, attributes in enumerate(settings.design.blocks, start=1):
        for name, task in settings.tasks.active.items():
            if fault := _mismatch(catalogue, block, attributes, name, task):
                raise InputError(
                    f"The stimuli do not fit study.toml: in block {block}, {name} has {fault}. "
                    "Run `gazelab stimuli` again, or undo the change."
                )


def _mismatch(
    catalogue: Catalogue, block: int, attributes: tuple[str, ...], name: str, task: Task
) -> str | None:
    wanted: dict[Kind, int] = {
        "practice": task.practice_trials,
        "main": task.trials,
        "attention": task.attention_checks,
    }
    for kind, count in wanted.items():
        if (found := len(catalogue.items_of(name, kind, block))) != count:
            return f"images for {found} {kind} trials instead of {count}"
    for item in catalogue.items_of(name, "main", block):
        target = catalogue.pictures[item.target]
        if target.is_private and target.attribute not in attributes:
            return f"images of '{target.attribute}', which is not among the block's attributes"
    return None


def _shuffled(items: list[Item], rng: np.random.Generator) -> list[Item]:
    return [items[index] for index in rng.permutation(len(items))]


def _with_checks(main: list[Item], checks: list[Item], rng: np.random.Generator) -> list[Item]:
    """Put each check after a main trial; two follow each other only if there is no other way."""
    places = rng.choice(len(main), len(checks), replace=len(checks) > len(main)) + 1
    order = list(main)
    for place, check in zip(sorted(places, reverse=True), _shuffled(checks, rng), strict=True):
        order.insert(place, check)
    return order


def _target_positions(
    items: list[Item], catalogue: Catalogue, seed: int, seat: int
) -> dict[str, int]:
    """Deal the cells out in turn, and one cell further for each seat.

    So each participant finds private and safe targets equally often in each cell, and each
    target visits every cell within four participants.
    """
    dealt = _shuffled(items, generator(seed, "positions"))
    dealt.sort(key=lambda item: (item.kind, catalogue.pictures[item.target].is_private))
    return {item.id: (n + seat) % (1 + len(item.distractors)) for n, item in enumerate(dealt)}
