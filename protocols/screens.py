"""Every screen outside the trials, for `check` and `preview`, with the setting that it shows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from protocols.display.pages import Pages
from protocols.display.scene import Scene, problems
from protocols.interview import consent_form
from protocols.questionnaire import closing_scene, question_scene
from protocols.settings import ProtocolSettings
from protocols.texts import fill_in
from protocols.typed import Field
from stimuli_tools.common.errors import InputError, warn
from stimuli_tools.common.settings import Settings
from stimuli_tools.geometry import Screen

Named = tuple[str, Scene]
_MAX_LISTED = 10


def opening_screens(settings: ProtocolSettings, pages: Pages) -> Iterator[Named]:
    if settings.questionnaire.consent == "screen":
        form = consent_form(pages, settings.texts, levels=settings.scale.levels)
        for scene in form.information:
            yield "texts.information", scene
        yield "texts.consent", form.question
        yield "texts.really_leave", form.confirmation
    yield from _questions(settings, pages, "before")
    yield from _texts(settings, pages, "instructions", "calibration")


def task_screens(settings: ProtocolSettings, pages: Pages, task: str) -> Iterator[Named]:
    instructions = settings.active_tasks[task].instructions
    return _reading(settings, pages, f"tasks.{task}.instructions", *instructions)


def closing_screens(settings: ProtocolSettings, pages: Pages) -> Iterator[Named]:
    yield from _questions(settings, pages, "after")
    yield from _texts(settings, pages, "debrief")


def occasional_screens(settings: ProtocolSettings, pages: Pages) -> Iterator[Named]:
    texts = settings.texts
    yield from _texts(settings, pages, "practice", "practice_over", "rest", "next_visit", "goodbye")
    yield "texts.saving", pages.notice(texts.saving)
    yield "texts.paused", pages.notice(texts.paused)
    for question in settings.questionnaire.questions:
        if question.kind == "number":
            field = Field(texts, question.id, question.text, "")
            for name in ("nothing_typed", "not_a_number", "out_of_range"):
                complaint = question.filled_in(getattr(texts, name))
                yield f"texts.{name}", replace(field, complaint=complaint).scene(pages)
            return


def plain_screens(table: str, texts: Settings, pages: Pages) -> Iterator[Named]:
    """Each text of a table on pages of its own, which shows at least whether a font has it."""
    for name, value in texts:
        words = [
            each
            for each in (value if isinstance(value, tuple) else [value])
            if isinstance(each, str)
        ]
        yield from ((f"{table}.{name}", scene) for scene in pages.messages(words, ""))


def check_texts(settings: ProtocolSettings, screen: Screen, more: Iterable[Named] = ()) -> str:
    """Raise unless all these screens can be read. A fault is named where it first shows."""
    if english := settings.texts.left_in_english(settings.usual_texts):
        warn(
            f"study.toml: these are still in English: {', '.join(english)}. Add them under "
            "[texts]; the study.toml of a new `gazelab init` has each."
        )
    pages = Pages(screen, settings.appearance)
    screens = [
        *opening_screens(settings, pages),
        *(each for task in settings.active_tasks for each in task_screens(settings, pages, task)),
        *closing_screens(settings, pages),
        *occasional_screens(settings, pages),
        *more,
    ]
    places: dict[str, str] = {}
    for place, scene in screens:
        for problem in problems(scene):
            places.setdefault(
                problem, "appearance.font" if "is not installed" in problem else place
            )
    if places:
        found = [f"study.toml, {place}: {problem}" for problem, place in places.items()]
        if len(found) > _MAX_LISTED:
            found = [*found[:_MAX_LISTED], f"and {len(found) - _MAX_LISTED} more"]
        raise InputError("\n".join(found))
    return f"{len(screens)} screens of text fit, and every character has a font"


def _questions(settings: ProtocolSettings, pages: Pages, when: str) -> Iterator[Named]:
    questions = settings.questionnaire.asked(when)
    for index, question in enumerate(questions):
        scene = question_scene(pages, settings.texts, question, may_go_back=index > 0)
        yield f"question '{question.id}'", scene
    if questions:
        yield "texts.questions_done", closing_scene(pages, settings.texts)


def _texts(settings: ProtocolSettings, pages: Pages, *names: str) -> Iterator[Named]:
    for name in names:
        value = getattr(settings.texts, name)
        texts = [value] if isinstance(value, str) else value
        yield from _reading(settings, pages, f"texts.{name}", *texts)


def _reading(settings: ProtocolSettings, pages: Pages, place: str, *texts: str) -> Iterator[Named]:
    filled = [fill_in(text, levels=settings.scale.levels) for text in texts]
    for scene in pages.messages(filled, settings.texts.go_on, settings.texts.back):
        yield place, scene
