"""Texts and shapes as pictures. Each is a recipe, whose hash is the picture's ID."""

import hashlib
import re
from functools import lru_cache
from typing import Any, NamedTuple

from PIL import Image, ImageDraw

from stimuli_tools.catalogue import Area, Picture
from stimuli_tools.common.errors import InputError
from stimuli_tools.content import ShapeName
from stimuli_tools.geometry import Rect
from stimuli_tools.luminance import mean_luminance
from stimuli_tools.text import Passage, TextStyle, paginate, typeset

PAGE_BREAK = "<page>"
_TAG = re.compile(r"<(/?)([^\W\d][\w-]*)>")
_SMOOTHING = 4
"""Pillow leaves edges jagged, so a shape is drawn this much larger and then reduced."""
_LINE_SHARE = 1 / 10
"""The thickness of a cross's lines, as a share of its size. An outline has half of that."""


class TextRecipe(NamedTuple):
    """A text, or one page of it."""

    text: str
    style: TextStyle
    width_px: int
    ink: str
    background: str
    screen_height_px: int
    first_word: int = 1
    regions: tuple[str, ...] = ()
    """For each word, the regions that it lies in. Empty if the text has none."""

    @property
    def id(self) -> str:
        style = self.style
        recipe: list[object] = [self.width_px, self.ink, self.background, self.text]
        recipe += [style.size_px, style.font, style.align, style.line_spacing]
        # What is rarely used counts only where it is, so that the IDs of stored texts hold.
        if style.right_to_left:
            recipe.append("RTL")
        if style.bold or self.first_word > 1 or self.regions:
            recipe += [style.bold, self.first_word, self.regions]
        return "-".join([*re.findall(r"\w{1,12}", self.text)[:3], digest(tuple(recipe))])

    @property
    def passage(self) -> Passage:
        return typeset(self.text, Rect(0, 0, self.width_px, self.screen_height_px), self.style)

    def refuse_unreadable(self) -> None:
        passage = self.passage
        if not passage.problems:
            return
        is_long = len(passage.lines) * self.style.pitch_px > self.screen_height_px
        hint = " Or let a key end its step, and it runs over pages." if is_long else ""
        raise InputError(" ".join(passage.problems) + hint)

    def areas(self) -> tuple[Area, ...]:
        """Its words, in pixels of its picture."""
        passage = self.passage
        left_px, top_px = passage.rect[:2]
        return tuple(
            Area(
                name=f"{self.first_word + index} {word.text}",
                category="word",
                region=(self.regions[index] or None) if self.regions else None,
                x_px=word.rect.x_px - left_px,
                y_px=word.rect.y_px - top_px,
                width_px=word.rect.width_px,
                height_px=word.rect.height_px,
            )
            for index, word in enumerate(passage.words)
        )

    def coverage(self) -> Image.Image:
        """How much ink each pixel has."""
        self.refuse_unreadable()
        return self.passage.image(self.ink).getchannel("A")


class ShapeRecipe(NamedTuple):
    """A shape. Its size is the one before it is turned."""

    shape: ShapeName
    size_px: tuple[int, int]
    angle_deg: float
    ink: str
    background: str

    @property
    def id(self) -> str:
        return f"{self.shape}-{digest(tuple(self))}"

    def areas(self) -> tuple[Area, ...]:
        return ()

    def coverage(self) -> Image.Image:
        """How much ink each pixel has."""
        width, height = (_SMOOTHING * each for each in self.size_px)
        mask = Image.new("L", (width, height))
        pen, whole = ImageDraw.Draw(mask), (0, 0, width - 1, height - 1)
        half_line = _SMOOTHING * max(1, round(_LINE_SHARE * min(self.size_px) / 2))
        outline = min(half_line, 4 * _SMOOTHING)
        x, y = width / 2, height / 2
        match self.shape:
            case "disc":
                pen.ellipse(whole, 255)
            case "ring":
                pen.ellipse(whole, outline=255, width=outline)
            case "rectangle":
                pen.rectangle(whole, 255)
            case "frame":
                pen.rectangle(whole, outline=255, width=outline)
            case "cross":
                pen.rectangle((0, y - half_line, width, y + half_line - 1), 255)
                pen.rectangle((x - half_line, 0, x + half_line - 1, height), 255)
            case "arrow":
                neck = width - min(height, x)
                pen.rectangle((0, 0.35 * height, neck, 0.65 * height), 255)
                pen.polygon([(neck, 0), (width, y), (neck, height)], 255)
        turned = mask.rotate(-self.angle_deg, Image.Resampling.BILINEAR, expand=True)
        return turned.crop(turned.getbbox()).reduce(_SMOOTHING)


Drawn = TextRecipe | ShapeRecipe


@lru_cache(maxsize=128)
def render(drawn: Drawn) -> tuple[Image.Image, Picture]:
    """The pixels, and a picture that has no file yet.

    The colours are those on the plain background, so a reader that drops the alpha channel sees
    the right image. Pixels without any ink are transparent, so that it can lie on another item.
    """
    coverage = drawn.coverage()
    image = Image.new("RGB", coverage.size, drawn.background)
    image.paste(drawn.ink, mask=coverage)
    text = drawn.text if isinstance(drawn, TextRecipe) else ""
    picture = unsaved_picture(drawn.id, image, areas=drawn.areas(), text=text)
    image.putalpha(coverage.point(lambda ink: 255 if ink else 0))
    return image, picture


def unsaved_picture(name: str, image: Image.Image, **fields: Any) -> Picture:
    """Describe an RGB image that has no file yet. `fields` are further ones of `Picture`."""
    return Picture(
        id=name,
        file="",
        sha256="",
        width_px=image.width,
        height_px=image.height,
        luminance=round(mean_luminance(image), 4),
        **fields,
    )


@lru_cache(maxsize=4096)
def pages_of(marked: TextRecipe, page_height_px: float | None) -> tuple[TextRecipe, ...]:
    """Take the mark-up out of a text, and cut it at each break and wherever a page is full.

    Without a height, only the breaks cut it. Words are numbered on from page to page.
    """
    if page_height_px is None and "<" not in marked.text:
        return (marked,)
    plain, regions = read_markup(marked.text)
    texts = [part.strip() for part in plain.split(PAGE_BREAK) if part.strip()]
    if page_height_px is not None:
        box = Rect(0, 0, marked.width_px, page_height_px)
        texts = [page for part in texts for page in paginate(part, box, marked.style)]
    unbroken = plain.replace(PAGE_BREAK, " " * len(PAGE_BREAK))
    pages, first_word, end = [], 1, 0
    for text in texts:
        page, of_words = marked._replace(text=text, first_word=first_word), []
        for word in page.passage.words:
            letters = word.text.lstrip("\u200f")  # A page may begin with this mark of direction.
            start = unbroken.index(letters, end)
            end = start + len(letters)
            holding = (name for name, begin, stop in regions if begin < end and start < stop)
            of_words.append("|".join(dict.fromkeys(holding)))
        pages.append(page._replace(regions=tuple(of_words)) if any(of_words) else page)
        first_word += len(of_words)
    if not pages:
        raise InputError("its text holds nothing but mark-up. Write some words.")
    return tuple(pages)


def read_markup(text: str) -> tuple[str, list[tuple[str, int, int]]]:
    """The text without its pairs of tags, and the name, start and end of each region in that.

    A tag that is never closed, as in "Press <space>", is part of the text.

    Examples
    --------
    >>> read_markup("The <critical>old man</critical> slept.")
    ('The old man slept.', [('critical', 4, 11)])
    """
    opened: dict[str, re.Match[str]] = {}
    pairs = []
    for tag in _TAG.finditer(text):
        is_closing, name = tag.groups()
        if not is_closing:
            opened[name] = tag
        elif name in opened:
            pairs.append((name, opened.pop(name), tag))
        else:
            raise InputError(f"its text has </{name}>, and no <{name}> before it. Add that.")
    cuts = sorted(tag.span() for _, *tags in pairs for tag in tags)
    plain, starts, kept_from = "", {}, 0
    for start, end in cuts:
        plain += text[kept_from:start]
        starts[start], kept_from = len(plain), end
    regions = [(name, starts[first.start()], starts[last.start()]) for name, first, last in pairs]
    return plain + text[kept_from:], sorted(regions, key=lambda region: region[1])


def unclosed_tags(text: str) -> list[str]:
    """The names of the tags that stay in a text, as they mark neither a region nor a page."""
    return [tag[2] for tag in _TAG.finditer(read_markup(text)[0]) if tag[0] != PAGE_BREAK]


def digest(recipe: object) -> str:
    return hashlib.sha256(ascii(recipe).encode()).hexdigest()[:10]
