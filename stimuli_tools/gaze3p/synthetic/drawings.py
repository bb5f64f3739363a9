"""The table of drawings, and making one image from it."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from PIL import Image

from stimuli_tools.catalogue import Area
from stimuli_tools.common.errors import some, warn
from stimuli_tools.common.seeds import generator
from stimuli_tools.gaze3p.design import Design, TaskNeeds
from stimuli_tools.gaze3p.sampling.pool import Candidate
from stimuli_tools.gaze3p.synthetic import documents, people, scenes
from stimuli_tools.gaze3p.synthetic.canvas import HEIGHT, INK, WIDTH, Sketch
from stimuli_tools.gaze3p.synthetic.fonts import font_for
from stimuli_tools.gaze3p.vocabulary import NAMES, UNNAMED_SAFE, plain
from stimuli_tools.geometry import Rect
from stimuli_tools.layout import fit
from stimuli_tools.luminance import with_luminance

# Every image gets a mean luminance from this range by lot, whatever it shows.
LUMINANCE_RANGE = (0.28, 0.38)


class AttributeDrawing(NamedTuple):
    """How to draw an attribute, and which other attributes the result shows."""

    draw: Callable[[Sketch], None]
    also_shows: tuple[str, ...] = ()


PRIVATE = {
    "a7_fingerprint": AttributeDrawing(documents.fingerprint),
    "a8_signature": AttributeDrawing(documents.signature),
    "a9_face_complete": AttributeDrawing(people.portrait),
    "a19_name_full": AttributeDrawing(documents.name_badge),
    "a30_credit_card": AttributeDrawing(documents.credit_card, ("a19_name_full",)),
    "a31_passport": AttributeDrawing(documents.passport, ("a19_name_full", "a9_face_complete")),
    "a35_mail": AttributeDrawing(documents.mail, ("a19_name_full", "a78_address_home_complete")),
    "a37_receipt": AttributeDrawing(documents.receipt),
    "a38_ticket": AttributeDrawing(documents.ticket),
    "a41_injury": AttributeDrawing(people.medical_treatment),
    "a43_medicine": AttributeDrawing(documents.medical_history),
    "a46_occupation": AttributeDrawing(people.occupation),
    "a55_religion": AttributeDrawing(people.religion),
    "a56_sexual_orientation": AttributeDrawing(people.sexual_orientation, ("a64_rel_personal",)),
    "a60_occassion_personal": AttributeDrawing(people.personal_occasion),
    "a62_opinion_political": AttributeDrawing(people.political_opinion),
    "a64_rel_personal": AttributeDrawing(people.relationship),
    "a74_address_current_complete": AttributeDrawing(people.visited_location),
    "a78_address_home_complete": AttributeDrawing(people.home_address),
    "a92_email_content": AttributeDrawing(documents.email),
    "a103_license_plate_complete": AttributeDrawing(people.license_plate),
}
SAFE = {
    "cat": AttributeDrawing(scenes.cat),
    "fish": AttributeDrawing(scenes.fish),
    "flower": AttributeDrawing(scenes.flower),
    "fruit": AttributeDrawing(scenes.fruit),
    "tree": AttributeDrawing(scenes.tree),
    "mountain": AttributeDrawing(scenes.mountain),
    "boat": AttributeDrawing(scenes.boat),
    "cup": AttributeDrawing(scenes.cup),
    "colours": AttributeDrawing(scenes.colours),
}


def synthetic_candidates(design: Design, needs: Mapping[str, TaskNeeds]) -> list[Candidate]:
    """Offer more images of each label than the design can use. Only the chosen get drawn."""
    _warn_of_missing_glyphs(design)
    per_block = design.model_copy(update={"blocks": design.blocks[:1]}).image_count(needs)
    # Spare attributes serve as distractors in a block that has too few of its own.
    spare = list(PRIVATE) if len(design.attributes) < 4 else []
    candidates: list[Candidate] = []
    for label in dict.fromkeys((*design.private_labels, *spare)):
        blocks = max(1, sum(label in block for block in design.blocks))
        candidates += _offer(label, True, per_block * blocks, design)
    safe = design.safe_labels or (UNNAMED_SAFE,)
    for label in safe:
        share = design.image_count(needs) // len(safe)
        candidates += _offer(label, False, share + per_block, design)
    return candidates


def draw(
    candidate: Candidate, cell: Rect, *, design: Design, seed: int
) -> tuple[Image.Image, tuple[Area, ...]]:
    """Draw one image that fills `cell`. It depends on the seed and on its id alone."""
    rng = generator(seed, "drawing", candidate.id)
    c = Sketch(fit((WIDTH, HEIGHT), cell), rng, candidate.is_private)
    luminance, zoom = c.between(*LUMINANCE_RANGE), c.between(0.78, 0.98)
    with c.moved(c.between(0, WIDTH * (1 - zoom)), c.between(0, HEIGHT * (1 - zoom)), zoom):
        _drawing(candidate.labels[0], candidate.is_private, design).draw(c)
    c.box((338, 287, 62, 13), INK)
    c.text((369, 293.5), "SYNTHETIC", 8.5, "white", face="bold", anchor="mm")
    return with_luminance(c.finish(), luminance), tuple(c.areas)


def _offer(label: str, is_private: bool, count: int, design: Design) -> Iterator[Candidate]:
    """Each carries every label, ours or the user's, that its drawing shows."""
    table, own = (PRIVATE, design.private_labels) if is_private else (SAFE, design.safe_labels)
    others = _drawing(label, is_private, design).also_shows
    shown = {_known(label, table), *others} - {None}
    aliases = [each for each in own if _known(each, table) in shown]
    labels = tuple(dict.fromkeys((label, *aliases, *others)))
    return (Candidate(f"{label}-{n + 1}", labels, is_private) for n in range(count))


def _drawing(label: str, is_private: bool, design: Design) -> AttributeDrawing:
    table, generic = (PRIVATE, documents.own_private) if is_private else (SAFE, scenes.own_safe)
    known = _known(label, table)
    return (
        table[known] if known else AttributeDrawing(partial(generic, name=_one_line(label, design)))
    )


def _known(label: str, table: Mapping[str, AttributeDrawing]) -> str | None:
    """The table's entry for a label, which may be its id or its English name."""
    return next((key for key in table if plain(label) in (plain(key), plain(NAMES[key]))), None)


def _one_line(label: str, design: Design) -> str:
    return " ".join(design.name_of(label).split())


def _warn_of_missing_glyphs(design: Design) -> None:
    written = [
        _one_line(label, design)
        for label in (*design.private_labels, *design.safe_labels)
        if not _known(label, PRIVATE | SAFE)
    ]
    if unwritable := [name for name in written if not name.isascii() and not font_for(name)]:
        warn(
            f"No font on this computer can write {some(unwritable)}, so the drawings show "
            "empty boxes. Install a font for that script, or use your own images with --from."
        )


def draw_example(name: str) -> tuple[Image.Image, tuple[Area, ...]]:
    """A drawing for a template, with its areas. `name` is a subject and a number: cat-1."""
    candidate = Candidate(name, (name.partition("-")[0],), False)
    return draw(candidate, Rect(0, 0, 640, 480), design=Design(), seed=1)
