"""The validation study as a list: each row shows a screen of items, and asks one thing of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any, NamedTuple

from protocols.display.pages import Pages
from protocols.gaze3p.validation_settings import ValidationSettings
from protocols.planning.planned import Row
from protocols.steps.answers import Value
from protocols.steps.base import Step
from protocols.steps.questions import Choose, Rate
from protocols.steps.show import Show
from protocols.texts import Texts, fill_in
from stimuli_tools.common.seeds import generator
from stimuli_tools.content import ScreenItem
from stimuli_tools.gaze3p.design import Design
from stimuli_tools.gaze3p.validation_items import N_TRIES, ValidationItem, ValidationSet
from stimuli_tools.geometry import Rect
from stimuli_tools.text import typeset

LIKERT_LEVELS = 5
GO_ON_KEY, BACK_KEY = "space", "up"
_LOOK_S = 0.5
"""A screen stands alone for this long, so that a double press cannot answer it."""
_EXAMPLE_USEFULNESS = (0.15, 0.7)
"""The made-up usefulness of the example's protections, as shares of the way from chance to 1."""
_LINE_SPACING, _OPTION_FONT = 1.25, 23
_BOX_COLOUR, _BAR_COLOUR, _TRACK_COLOUR = "#0b57d0", "#1b7837", "#f2f2f2"


class Option(NamedTuple):
    """One protection, as it is shown."""

    picture: str
    hits: int | None
    """How many of the attacker's tries name the image. None with the attack "inversion"."""
    usefulness: float


@dataclass(frozen=True)
class ValidationList:
    """One participant's rows.

    Positions count from the centre of the screen: x in shares of its width, and y in the units of
    `Pages`, from -540 to 540. A question takes the screen below 225.
    """

    prepared: ValidationSet
    participant: str
    settings: ValidationSettings
    texts: Texts
    design: Design
    levels: int
    pages: Pages

    @property
    def items(self) -> tuple[ValidationItem, ...]:
        return self.prepared.items[self.participant]

    def example(self) -> list[Row]:
        """The pages that explain each picture and number."""
        settings, item = self.settings, self._practice_item
        if self.prepared.attack == "informed":
            blind = Option(item.control, round(N_TRIES / item.n_images), 0)
            screens = [
                (settings.example_search, [self._image(item.collage, 0, -170, 0.6, 680)]),
                (settings.example_tries, self._attack(blind, 0, -200, 0.6, 600)),
            ]
        else:
            screens = [(settings.example_inversion, self._beside_image(item, ""))]
        screens.append((settings.example_trade_off, self._options(self._example_options())))
        rows = []
        for number, (text, items) in enumerate(screens):
            explained = [*items, self._text(fill_in(text, tries=N_TRIES), 0, 345, 0.92, 28)]
            caption = self.texts.go_on + (f"        {self.texts.back}" if number else "")
            keys = (GO_ON_KEY, BACK_KEY) if number else (GO_ON_KEY,)
            page = Show(do="show", name="page", items=tuple(explained), keys=keys, caption=caption)
            rows.append(_row(explained, page))
        return rows

    def checks(self) -> list[Row]:
        """Questions on the example's two protections, which have changed places."""
        settings, options = self.settings, self._example_options()[::-1]
        labels = [fill_in(settings.option_label, letter=letter) for letter in "AB"]
        questions = {"check_usefulness": (settings.check_usefulness, labels[0])}
        if options[0].hits != options[1].hits:
            questions = {"check_protection": (settings.check_protection, labels[1])} | questions
        return [
            _row(self._options(options), _choose(name, text, labels, right))
            for name, (text, right) in questions.items()
        ]

    def practice(self) -> list[Row]:
        return self._rows(self._practice_item, self.settings.practice_label)

    def of_item(self, number: int) -> list[Row]:
        """The rows of an item, counted from 1. `fills` names the columns that get their answer."""
        progress = fill_in(self.settings.progress, number=number, total=len(self.items))
        return self._rows(self.items[number - 1], progress)

    def mapping_order(self, item: ValidationItem) -> list[str]:
        """The mappings in the order in which their pictures get letters."""
        rng = generator(0, "mappings", self.participant, item.id)
        return rng.permutation(sorted(item.reconstructions)).tolist()

    @property
    def _practice_item(self) -> ValidationItem:
        """Of those with the most to choose from, the one that comes last."""
        return max(reversed(self.items), key=lambda item: len(item.pictures))

    def _rows(self, item: ValidationItem, progress: str) -> list[Row]:
        corner = self._text(progress, 0.41, -505, 0.16, 22)
        # The preferences come before the program's choice, which would otherwise draw them.
        preferences = self._preferences(item, corner)
        return [self._prediction(item, corner), *preferences, self._expectation(item, corner)]

    def _prediction(self, item: ValidationItem, corner: ScreenItem) -> Row:
        settings, answers = self.settings, [self.texts.yes, self.texts.no]
        guess = settings.class_names.get(item.predicted) or self.design.name_of(item.predicted)
        question = fill_in(settings.prediction_question, prediction=guess)
        items = [
            corner,
            self._text(settings.image_label, 0, -470, 0.5, 30, bold=True),
            self._image(item.image, 0, -120, 0.7, 620),
        ]
        by_label = answers[item.predicted != item.target]
        return _row(items, _choose("prediction", question, answers, by_label))

    def _expectation(self, item: ValidationItem, corner: ScreenItem) -> Row:
        """The budget is the one that gaze predicted, as in the paper."""
        settings = self.settings
        items = [corner, *self._beside_image(item, settings.predicted_label)]
        items.append(self._text(self._earlier_rating(item), -0.24, 110, 0.42, 26))
        if item.predicted_hits is not None:
            items.append(self._text(self._blind_hits(item), 0.24, 180, 0.46, 22))
        epsilon = self.prepared.budgets[item.predicted_mapping][(item.predicted_level or 1) - 1]
        step = _rate("alignment", settings.expectation_question, settings.alignment_ends)
        return _row(items, step, fills="alignment", rating=item.rating, epsilon=epsilon)

    def _preferences(self, item: ValidationItem, corner: ScreenItem) -> Iterator[Row]:
        """The budgets are those of the stated rating, to which a fitted mapping is applied."""
        settings, order = self.settings, self.mapping_order(item)
        pictures = list(dict.fromkeys(item.reconstructions[name] for name in order))
        if len(pictures) < 2:
            return
        shown = [self.prepared.shown_mapping(item, picture) for picture in pictures]
        options = [self._option(item, name) for name in shown]
        top = [
            corner,
            self._image(item.image, -0.24, -448, 0.2, 160),
            self._text(self._earlier_rating(item), 0.09, -448, 0.44, 26),
        ]
        for place, (picture, mapping) in enumerate(zip(pictures, shown, strict=True)):
            question = fill_in(settings.preference_question, letter=ascii_uppercase[place])
            alike = [name for name in order if item.reconstructions[name] == picture]
            yield _row(
                [*top, *self._options(options, place)],
                _rate("preference", question, settings.preference_ends),
                fills=" ".join(f"preference_{name}" for name in alike),
                rating=item.rating,
                epsilon=self.prepared.epsilon(item, mapping),
            )

    def _option(self, item: ValidationItem, mapping: str) -> Option:
        usefulness = self.prepared.usefulness[mapping]
        return Option(item.reconstructions[mapping], item.hits.get(mapping), usefulness)

    def _example_options(self) -> list[Option]:
        """The practice item's strongest and weakest protection."""
        item, chance = self._practice_item, self.prepared.usefulness_chance
        by_budget = sorted(item.reconstructions, key=lambda name: self.prepared.epsilon(item, name))
        return [
            self._option(item, name)._replace(usefulness=chance + share * (1 - chance))
            for name, share in zip((by_budget[0], by_budget[-1]), _EXAMPLE_USEFULNESS, strict=True)
        ]

    def _options(self, options: Sequence[Option], asked: int | None = None) -> list[ScreenItem]:
        """The protections side by side, and a box around the one that is `asked` about."""
        settings, width = self.settings, min(0.4, 0.98 / len(options))
        inner, bar = 0.92 * width, min(0.8 * width, 0.2)
        percents = [round(100 * option.usefulness) for option in options]
        useful = [fill_in(settings.usefulness_label, right=right) for right in percents]
        hidden = [self._in_words(option) for option in options]
        # From the bar upwards. The pictures take the room that the texts leave.
        useful_height, hidden_height = (self._height(texts, inner) for texts in (useful, hidden))
        top, bottom = -480 if asked is None else -300, 125 - useful_height - hidden_height
        items = []
        for place, option in enumerate(options):
            x, filled = (place - (len(options) - 1) / 2) * width, bar * percents[place] / 100
            label = fill_in(settings.option_label, letter=ascii_uppercase[place])
            items += [
                self._text(label, x, top - 25, inner, 28, bold=True),
                self._image(option.picture, x, (top + bottom) / 2, inner, max(1, bottom - top)),
                self._text(hidden[place], x, bottom + hidden_height / 2, inner, _OPTION_FONT),
                self._text(useful[place], x, 130 - useful_height / 2, inner, _OPTION_FONT),
                self._shape("rectangle", _TRACK_COLOUR, x, 147, bar, 26),
                self._shape("rectangle", _BAR_COLOUR, x - (bar - filled) / 2, 147, filled, 26),
            ]
            if place == asked:
                items.append(self._shape("frame", _BOX_COLOUR, x, -90, 0.99 * width, 536))
        chance = round(100 * self.prepared.usefulness_chance)
        baselines = [fill_in(settings.blind_usefulness_label, right=chance)]
        if options[0].hits is not None:
            baselines.insert(0, self._blind_hits(self._practice_item))
        return [*items, self._text(" ".join(baselines), 0, 208, 0.96, 20)]

    def _beside_image(self, item: ValidationItem, label: str) -> list[ScreenItem]:
        """The image, and what the attacker makes of it under the predicted budget."""
        predicted = Option(item.predicted_picture, item.predicted_hits, 0)
        return [
            self._text(self.settings.image_label, -0.24, -425, 0.42, 28, bold=True),
            self._image(item.image, -0.24, -160, 0.42, 440),
            self._text(label, 0.24, -425, 0.44, 28, bold=True),
            *self._attack(predicted, 0.24, -160, 0.44, 440),
        ]

    def _attack(
        self, option: Option, x: float, y: float, width: float, height: float
    ) -> list[ScreenItem]:
        """The attacker's picture, above what it says in words."""
        return [
            self._image(option.picture, x, y, width, height),
            self._text(self._in_words(option), x, y + height / 2 + 47, width, 26),
        ]

    def _in_words(self, option: Option) -> str:
        if option.hits is None:
            return self.settings.rebuilt_label
        return fill_in(self.settings.hits_label, hits=option.hits, tries=N_TRIES)

    def _height(self, texts: Sequence[str], width: float) -> float:
        """The room that the longest of an option's texts takes, with a gap."""
        style, screen = self.pages.style(_OPTION_FONT), self.pages.screen
        box = Rect(0, 0, 0.97 * width * screen.width_px, screen.height_px)
        n_lines = max(len(typeset(text, box, style).lines) for text in texts)
        return n_lines * _LINE_SPACING * style.size_px / self.pages.unit_px + 14

    def _earlier_rating(self, item: ValidationItem) -> str:
        return fill_in(self.settings.earlier_rating, rating=item.rating, levels=self.levels)

    def _blind_hits(self, item: ValidationItem) -> str:
        hits = round(N_TRIES / item.n_images)
        return fill_in(self.settings.blind_hits_label, hits=hits, tries=N_TRIES)

    def _image(self, file: str, x: float, y: float, width: float, height: float) -> ScreenItem:
        return self._item(x, y, image=file, size_px=self._size_px(width, height))

    def _shape(
        self, shape: str, colour: str, x: float, y: float, width: float, height: float
    ) -> ScreenItem:
        return self._item(x, y, shape=shape, colour=colour, size_px=self._size_px(width, height))

    def _text(
        self, text: str, x: float, y: float, width: float, size: float, *, bold: bool = False
    ) -> ScreenItem:
        screen = self.pages.screen
        wrap_deg = 2 * math.degrees(math.atan(width * screen.width_mm / 2 / screen.distance_mm))
        size_px = self.pages.style(size).size_px
        return self._item(
            x,
            y,
            text=text,
            size_px=size_px,
            bold=bold,
            line_spacing=_LINE_SPACING,
            wrap_deg=wrap_deg,
        )

    def _item(self, x: float, y: float, **keys: Any) -> ScreenItem:
        screen = self.pages.screen
        x_px, y_px = screen.centre_px
        position_px = x_px + x * screen.width_px, y_px + y * self.pages.unit_px
        return ScreenItem(position_px=position_px, **keys)

    def _size_px(self, width: float, height: float) -> tuple[float, float]:
        return max(1, width * self.pages.screen.width_px), height * self.pages.unit_px


def _row(items: Sequence[ScreenItem], question: Step, **columns: Value) -> Row:
    screen = Show(do="show", items=tuple(items), seconds=_LOOK_S)
    return Row("the validation study", "main", columns, (screen, question))


def _rate(name: str, text: str, ends: tuple[str, str]) -> Rate:
    return Rate(do="rate", name=name, text=text, levels=LIKERT_LEVELS, ends=ends, with_screen=True)


def _choose(name: str, text: str, options: Sequence[str], right: str) -> Choose:
    return Choose(
        do="choose", name=name, text=text, options=(*options,), correct=(right,), with_screen=True
    )
