"""Areas that a user drew on an image or a text, and how they hold for other pictures of it."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

import numpy as np

from stimuli_tools.areas import box_of, contains, on_screen, polygon
from stimuli_tools.catalogue import Area
from stimuli_tools.geometry import Rect

Size = tuple[float, float]
_TEXT_MARK = "text-"
_VARIANT = re.compile(r" \((version \d+|new \w+)\)$")


class Drawing(NamedTuple):
    """One image's areas, with what the image was when they were drawn."""

    areas: Sequence[Area]
    size_px: Size | None
    source_hash: str = ""
    """Of the user's file, where that is known. A stored drawing of a text has its `text_hash`."""

    def on(self, target: "Drawing") -> list[Area]:
        """The areas on the same image at another size, or on the same text set in another way."""
        if self.size_px is None or target.size_px is None:
            return list(self.areas)
        whole = Rect(0, 0, *target.size_px)
        scaled = [on_screen(area, self.size_px, whole) for area in self.areas]
        words = {} if self.size_px == target.size_px else _words_on(self, target)
        if not words:
            return scaled
        regions = [
            _around_words(area, words) or fallback
            for area, fallback in zip(self.areas, scaled, strict=True)
            if area not in words
        ]
        return [*words.values(), *regions]


class Drawings:
    """All that was drawn, by the name of the image at that time."""

    def __init__(self, by_name: Mapping[str, Drawing]) -> None:
        self.by_name = by_name
        self._by_file = {(plain_name(name), d.source_hash): name for name, d in by_name.items()}
        self._by_text = {drawing.source_hash: name for name, drawing in by_name.items()}
        self._by_words = {
            _text_of(drawing): name
            for name, drawing in by_name.items()
            if not drawing.source_hash.startswith(_TEXT_MARK)
        }

    def name_for(self, image: str, target: Drawing) -> str | None:
        """The name of the drawing that holds for an image, which `target` describes.

        A text gets another name on another screen, and is known by its `text_hash`, or by its words
        in rows without one. An image whose file was replaced keeps its name, and must not get the
        areas of the old file.
        """
        own = self.by_name.get(image)
        if own and (own.source_hash == target.source_hash or not own.source_hash):
            return image
        if target.source_hash:
            return self._by_file.get((plain_name(image), target.source_hash))
        if own:
            return image
        if not _words(target):
            return None
        return self._by_text.get(text_hash(target)) or self._by_words.get(_text_of(target))

    def areas_for(self, image: str, target: Drawing) -> list[Area] | None:
        """The areas that stand in for those of `target`, or None if nothing was drawn on it."""
        name = self.name_for(image, target)
        if name is None:
            return None
        # The file does not hold the regions of a text's mark-up, and steps may name them.
        marked = {word.name: word.region for word in _words(target) if word.region}
        return [
            area.model_copy(update={"region": marked[area.name]})
            if area.name in marked and not area.region
            else area
            for area in self.by_name[name].on(target)
        ]


def plain_name(image: str) -> str:
    """An image's name without the mark that tells a replaced file from the earlier one."""
    return _VARIANT.sub("", image)


def name_of_replaced(image: str, source_hash: str) -> str:
    return f"{plain_name(image)} (new {source_hash[:6]})"


def text_hash(original: Drawing) -> str:
    """Of the words and mark-up that a text came with, however it is set. Empty without words."""
    words = [(word.name, word.region or "") for word in _words(original)]
    digest = hashlib.sha256(json.dumps(words).encode()).hexdigest()[:16]
    return _TEXT_MARK + digest if words else ""


def _words(drawing: Drawing) -> list[Area]:
    return [area for area in drawing.areas if area.category == "word"]


def _text_of(drawing: Drawing) -> tuple[str, ...]:
    return tuple(word.name for word in _words(drawing))


def _words_on(drawn: Drawing, target: Drawing) -> dict[Area, Area]:
    """Where each drawn word lies in `target`, if that is the same text."""
    old, new = _words(drawn), _words(target)
    if _text_of(drawn) == _text_of(target):
        return dict(zip(old, new, strict=True))
    if drawn.source_hash != text_hash(target):
        return {}
    # A renamed word keeps its place among the others. Deleted and added ones have no partner.
    matcher = SequenceMatcher(None, _text_of(drawn), _text_of(target), autojunk=False)
    return {
        word: placed.model_copy(update={"name": word.name})
        for _, start, end, new_start, new_end in matcher.get_opcodes()
        if end - start == new_end - new_start
        for word, placed in zip(old[start:end], new[new_start:new_end], strict=True)
    }


def _around_words(region: Area, words: Mapping[Area, Area]) -> Area | None:
    """The region around the words that it held, wherever the lines break now."""
    boxes = np.array([box_of(word) for word in words])
    is_held = contains(region, *(boxes[:, :2] + boxes[:, 2:] / 2).T)
    held = [word for word, inside in zip(words.values(), is_held, strict=True) if inside]
    if not held:
        return None
    right_side, left_side = [], []
    for top_px, group in groupby(held, lambda word: word.y_px):
        line = list(group)
        left_px, right_px = min(w.x_px for w in line), max(w.x_px + w.width_px for w in line)
        for y_px in (top_px, top_px + line[0].height_px):
            right_side.append((right_px, y_px))
            left_side.append((left_px, y_px))
    outline = polygon(region.name, right_side + left_side[::-1])
    box = {"x_px", "y_px", "width_px", "height_px"}
    if len(right_side) == 2:
        return region.model_copy(
            update=outline.model_dump(include=box) | {"shape": "rectangle", "points_px": ()}
        )
    return region.model_copy(update=outline.model_dump(include=box | {"shape", "points_px"}))
