"""gazelab's own sections, in the order of the report."""

from analysis import registration
from analysis.models.classifiers import MODELS
from analysis.sections import areas, gaze, participants, profiles, quality, saccades, time_course
from analysis.sections.context import Context
from analysis.sections.prediction import compute as prediction
from analysis.sections.prediction.draw import draw as draw_prediction
from analysis.sections.section import SECTIONS, Section, register_section
from analysis.sections.statistics import compute as statistics
from analysis.sections.statistics import own_models
from analysis.sections.statistics.draw import draw as draw_statistics


def wants_prediction(context: Context) -> bool:
    """Besides --only prediction, --full and a model of the user's own ask for it."""
    has_own_model = any(not origin.startswith("analysis.") for origin in MODELS.origins.values())
    return context.paradigm.predicts or context.full or has_own_model


register_section("quality", quality.run, quality.draw, title="Data quality")
register_section("gaze", gaze.run, gaze.draw, title="Where people looked")
register_section(
    "statistics", statistics.run, draw_statistics, settings=["statistics"], check=own_models.check
)
register_section(
    "areas",
    areas.run,
    areas.draw,
    title="Areas of interest",
    settings=["statistics"],
    applies=lambda context: not context.areas.empty,
)
register_section(
    "saccades",
    saccades.run,
    saccades.draw,
    title="First saccades",
    applies=lambda context: context.viewing["saccade_correct"].notna().any(),
)
register_section("time_course", time_course.run, time_course.draw, settings=["statistics"])
register_section(
    "prediction",
    prediction.run,
    draw_prediction,
    settings=["prediction"],
    applies=wants_prediction,
)
register_section(
    "profiles",
    profiles.run,
    profiles.draw,
    settings=["prediction", "statistics"],
    applies=lambda context: context.paradigm.predicts or context.full,
)
registration.load_sections()
register_section("participants", participants.run, participants.draw)


def all_sections() -> list[Section]:
    """These, then a user's, which may have been registered earlier."""
    origins = SECTIONS.origins
    return sorted(
        SECTIONS.values(), key=lambda each: not origins.get(each.name, "").startswith("analysis.")
    )
