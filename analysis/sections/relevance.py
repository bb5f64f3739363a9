"""Which of gazelab's sections bear on a study. All do on one of privacy."""

from analysis.sections.context import Context


def of_privacy(context: Context) -> bool:
    return context.is_about_privacy or (context.assumes_privacy and len(context.search) > 0)


def has_label(context: Context) -> bool:
    """Imported gaze without a label can still identify people."""
    is_labelled = context.all_trials[context.label].notna().any()
    return is_labelled or context.rates_privacy or context.is_about_privacy


def has_areas(context: Context) -> bool:
    return not context.areas.empty


def has_goals(context: Context) -> bool:
    return context.viewing["saccade_correct"].notna().any()


def has_attributes(context: Context) -> bool:
    tables = context.dataset.trials, context.dataset.image_attributes
    return context.is_about_privacy or any(table["attribute"].notna().any() for table in tables)
