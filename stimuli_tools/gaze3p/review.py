"""What a researcher should know about a stimulus set before showing it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from stimuli_tools.catalogue import Catalogue, Item
from stimuli_tools.common.errors import some
from stimuli_tools.gaze3p.design import Design
from stimuli_tools.geometry import Rect
from stimuli_tools.layout import cells, fit
from stimuli_tools.store import write_contact_sheet

MAX_LUMINANCE_GAP = 0.1
MAX_ENLARGEMENT = 3


def target_luminance(catalogue: Catalogue) -> dict[str, float]:
    """The mean luminance of the "private" and of the "safe" images that main trials rate."""
    targets = [catalogue.pictures[item.target] for item in catalogue.items if item.kind == "main"]
    groups = {
        "private": [each.luminance for each in targets if each.is_private],
        "safe": [each.luminance for each in targets if not each.is_private],
    }
    return {name: fmean(values) for name, values in groups.items() if values}


def weaknesses(catalogue: Catalogue, design: Design, area: Rect) -> Iterator[str]:
    """One message for each weakness of a set that can be used all the same."""
    if not catalogue.items:
        return
    pictures = catalogue.pictures
    checks = [pictures[item.target] for item in catalogue.items if item.kind == "attention"]
    if unclear := [
        p.id for p in checks if p.is_private and not design.is_plainly_private(p.attribute or "")
    ]:
        yield (
            "Too few images have a label from `attention_private` under [design], so these serve "
            f"as private attention checks: {some(unclear)}. Make sure that everyone would "
            "find them private, or change that setting."
        )
    collages = [(item.target, *item.distractors) for item in catalogue.items if item.distractors]
    if len({sum(bool(pictures[image].is_private) for image in images) for images in collages}) > 1:
        yield (
            "The collages differ in how many private images they hold, which may give the target "
            "away. More images, or more private attributes and safe categories, would mend that."
        )
    luminance = target_luminance(catalogue).values()
    if max(luminance) - min(luminance) > MAX_LUMINANCE_GAP:
        yield (
            "Private and safe images differ in mean luminance by "
            f"{max(luminance) - min(luminance):.2f}. Pupil size will differ for that reason alone."
        )
    small = []
    for item in catalogue.items:
        cell = cells(area, 1 + len(item.distractors))[0]
        for picture in (pictures[image] for image in (item.target, *item.distractors)):
            shown_px, _ = fit(picture.size_px, cell)
            if shown_px > MAX_ENLARGEMENT * picture.width_px:
                small.append(picture.id)
    if small:
        yield (
            f"These images are enlarged over {MAX_ENLARGEMENT} times and will look blurred: "
            f"{some(small)}. Use larger copies."
        )


def describe_luminance(catalogue: Catalogue) -> str:
    """A sentence for the terminal, or an empty text if no image was sampled."""
    means = [f"{mean:.2f} for {name}" for name, mean in target_luminance(catalogue).items()]
    return f"Mean luminance of the rated images: {', '.join(means)}." if means else ""


def write_review_sheet(
    folder: Path,
    catalogue: Catalogue,
    *,
    design: Design,
    area: Rect,
    skipped: Mapping[str, Sequence[str]],
) -> None:
    """Write the contact sheet by block and task. `skipped` maps causes to files."""
    sections: dict[str, list[Item]] = defaultdict(list)
    for item in sorted(catalogue.items, key=lambda item: item.block or len(design.blocks) + 1):
        part = f"Block {item.block}" if item.block else item.kind.capitalize()
        sections[f"{part}, {item.task.replace('_', ' ')}"].append(item)
    write_contact_sheet(
        folder,
        catalogue,
        "gaze3p/contact_sheet.html.j2",
        design=design,
        sections=sections,
        luminance=target_luminance(catalogue),
        weaknesses=weaknesses(catalogue, design, area),
        skipped=skipped,
    )
