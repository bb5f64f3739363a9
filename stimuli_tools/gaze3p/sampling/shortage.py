"""Telling the user which images are missing, and which design theirs would fill."""

import bisect
import difflib
import json
from collections import Counter
from collections.abc import Iterator, Mapping

from stimuli_tools.common.errors import InputError, some
from stimuli_tools.gaze3p.design import Design, TaskNeeds
from stimuli_tools.gaze3p.sampling.plan import ChosenItems, make_plan
from stimuli_tools.gaze3p.sampling.pool import Candidates, Want

Needs = Mapping[str, TaskNeeds]
# Below this many trials, an offer rather gives up collages, and then practice and checks.
USEFUL_TRIALS = 10
MOST_ATTRIBUTES_OFFERED = 5


def complete_plan(pool: Candidates, design: Design, needs: Needs) -> ChosenItems:
    """Fill the design, or raise one error that lists every shortage and the remedies."""
    plan = make_plan(pool, design, needs)
    if plan.is_complete:
        return plan
    lines = [
        f"Too few images: the design needs {design.image_count(needs)}, and {len(pool)} are "
        f"usable ({pool.count(True)} private, {pool.count(False)} safe). Nothing was written.",
        *(f"  {line}" for line in _shortages(plan, design)),
        *_labels_found(pool, design),
        "Add images, or change study.toml: `blocks` under [design]; `trials`, `practice_trials` "
        "and `attention_checks` under each task (trials = 0 turns a task off).",
        *_offer(pool, design, needs),
    ]
    raise InputError("\n".join(lines))


def _shortages(plan: ChosenItems, design: Design) -> Iterator[str]:
    needed: Counter[str] = Counter()
    filled: Counter[str] = Counter()
    for item in plan.items:
        want = item.target.want
        if not want.is_private:
            target = "safe images"
        elif item.kind == "main" and want.label:
            name = design.name_of(want.label)
            target = name if name == want.label else f"{want.label} ({name})"
        else:
            target = "private images for practice and attention checks"
        for slot in item.slots:
            purpose = target if slot is item.target else "distractors unlike their collage's target"
            needed[purpose] += 1
            filled[purpose] += slot.image is not None
    for purpose in sorted(needed - filled):
        short = needed[purpose] - filled[purpose]
        yield f"{purpose}: {needed[purpose]} needed, {filled[purpose]} found, {short} short"


def _labels_found(pool: Candidates, design: Design) -> Iterator[str]:
    counts = pool.counts(True)
    unused = [label for label in counts if label not in design.attributes]
    absent = [attribute for attribute in design.attributes if attribute not in counts]
    for attribute in absent:
        for near in difflib.get_close_matches(attribute, unused, n=1, cutoff=0.85):
            yield f"No image has the label '{attribute}'. Did you mean '{near}'?"
    if unused and absent:
        found = [f"{label} ({counts[label]})" for label in unused]
        yield f"Your private labels that no block lists: {some(found, 20)}."
    if not pool.count(False):
        yield (
            "No image is safe. Give safe images the label 'safe', or list their labels in "
            "`safe_categories` under [design], or add a column 'private' with yes and no."
        )


def _offer(pool: Candidates, design: Design, needs: Needs) -> Iterator[str]:
    """The settings of a smaller design, tried on these images."""
    smaller = design.model_copy(update={"blocks": _possible_blocks(pool, design)})
    if not smaller.blocks:
        return
    best: Needs = {}
    for tasks in _simpler_tasks(needs):
        fitted = _with_most_trials(pool, smaller, tasks)
        best = max(best, fitted, key=_trials)
        if _trials(best) >= min(USEFUL_TRIALS, _trials(needs)):
            break
    if not _trials(best):
        return
    yield "These values fit the images that you have:"
    if smaller.blocks != design.blocks:
        yield f"  [design]\n  blocks = {json.dumps(smaller.blocks, ensure_ascii=False)}"
    for task, need in best.items():
        changed = [
            f"  {name} = {value}"
            for name, value in need._asdict().items()
            if value != getattr(needs[task], name) and (need.trials or name == "trials")
        ]
        if changed:
            yield "\n".join([f"  [tasks.{task}]", *changed])


def _possible_blocks(pool: Candidates, design: Design) -> tuple[tuple[str, ...], ...]:
    """The design's blocks without absent attributes or, if most are absent, one block."""
    main = Counter(image.labels[0] for image in pool.offers(Want(True)))
    counts = pool.counts(True)
    if 2 * sum(attribute in counts for attribute in design.attributes) >= len(design.attributes):
        blocks = [tuple(each for each in block if each in counts) for block in design.blocks]
    else:
        frequent = [each for each, _ in main.most_common() if each not in design.safe_labels]
        blocks = [tuple(frequent[:MOST_ATTRIBUTES_OFFERED])]
    return tuple(filter(None, blocks))


def _simpler_tasks(needs: Needs) -> Iterator[Needs]:
    single = {t: n._replace(trials=0) if n.images_per_trial > 1 else n for t, n in needs.items()}
    yield needs
    yield single
    for tasks in (needs, single):
        yield {t: n._replace(practice_trials=0, attention_checks=0) for t, n in tasks.items()}


def _with_most_trials(pool: Candidates, design: Design, needs: Needs) -> Needs:
    def capped(trials: int) -> Needs:
        return {task: n._replace(trials=min(n.trials, trials)) for task, n in needs.items()}

    def is_short(trials: int) -> bool:
        too_many = design.image_count(capped(trials)) > len(pool)
        return too_many or not make_plan(pool, design, capped(trials)).is_complete

    even_counts = range(2, _trials(needs) + 2, 2)
    return capped(2 * bisect.bisect_left(even_counts, True, key=is_short))


def _trials(needs: Needs) -> int:
    return max((need.trials for need in needs.values()), default=0)
