"""The section on data quality: how good the gaze is, what was left out, and how to report both."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.dataset.schema import TRIAL_KEY
from analysis.features.exclusion import SESSION_REASON, is_main, loss_of_eye, validation_errors
from analysis.features.table import FEATURES
from analysis.report.blocks import Block, Finding, Heading, Paragraph, Plot, Table
from analysis.report.style import COLOURS, GREY, new_figure, short
from analysis.sections import methods
from analysis.sections.context import Context
from analysis.sections.findings import Findings
from analysis.sections.methods import GUIDELINE
from analysis.sections.paradigm import PARADIGMS
from stimuli_tools.common.errors import counted

MEASURES = {
    "accuracy_deg": "Accuracy (°)",
    "rms_s2s_deg": "Precision, RMS-S2S (°)",
    "std_deg": "Precision, STD (°)",
    "data_loss": "Data loss (share)",
    "effective_rate_hz": "Effective rate (Hz)",
}
MAX_NAMED_PARTICIPANTS = 30
_DEFINED = "The features that these trials have."


def run(context: Context) -> Findings:
    """Describe the main trials' quality, and count what each exclusion rule removed."""
    everything = context.all_trials.assign(data_loss=loss_of_eye(context.all_trials))
    trials = everything[is_main(everything)]
    kept = trials[~trials["excluded"]]
    people = _by_participant(trials, context)
    exclusions = _exclusions(trials, people, context)
    checklist = methods.checklist(context, kept, _exclusion_sentence(exclusions, context))
    columns = [*TRIAL_KEY, "kind", "eye", *MEASURES, "excluded", "exclusion_reason"]
    tables = {
        "quality_summary": _summary_table(kept),
        "quality_participants": people,
        "quality_trials": everything[columns],
        "quality_validations": validation_errors(context.dataset.calibrations),
        "exclusions": exclusions,
        "design_versions": methods.version_table(context),
        "pupil_course": _pupil_course(kept, context),
        "methods_checklist": checklist,
        "feature_definitions": _definitions(kept, context),
    }
    return Findings(
        tables={name: table for name, table in tables.items() if not table.empty},
        summary=[*_summary(trials, kept, people), *_versions_in_words(tables["design_versions"])],
        notes=_notes(trials, context),
        files={"methods.txt": f"{methods.draft(checklist, context)}\n".encode()},
    )


def _by_participant(trials: pd.DataFrame, context: Context) -> pd.DataFrame:
    """Means over all main trials. Someone who was sent home before the first has a row too."""
    each = trials.groupby("participant")
    enrolled = context.dataset.participants.drop_duplicates("participant").set_index("participant")
    table = pd.DataFrame({"trials": each.size(), "trials_excluded": each["excluded"].sum()})
    table = table.reindex(enrolled.index.union(table.index), fill_value=0).astype(int)
    table = table.join(each[list(MEASURES)].mean())
    reasons = [rule.reason for rule in context.exclusion_rules if rule.level == "participant"]
    reason = each["exclusion_reason"].first().where(lambda r: r.isin(reasons)).reindex(table.index)
    in_session = enrolled["excluded"].reindex(table.index).fillna(False)
    table["exclusion_reason"] = reason.mask(in_session, SESSION_REASON)
    return table.reset_index()


def _exclusions(trials: pd.DataFrame, people: pd.DataFrame, context: Context) -> pd.DataFrame:
    """Each trial counts under the first rule that removes it."""
    rows, remaining = [], len(trials)
    for rule in context.exclusion_rules:
        removed = int((trials["exclusion_reason"] == rule.reason).sum())
        remaining -= removed
        rows.append(
            {
                "rule": rule.reason,
                "applies_to": rule.level,
                "participants_removed": int((people["exclusion_reason"] == rule.reason).sum()),
                "trials_removed": removed,
                "trials_remaining": remaining,
                "trials_unchecked": int(rule.applies[trials.index].isna().sum()),
            }
        )
    return pd.DataFrame(rows)


def _exclusion_sentence(exclusions: pd.DataFrame, context: Context) -> str:
    """All that separates the recorded trials from those that are tested."""
    trials, tested = context.all_trials, context.viewing
    losses = [
        f"{counted(number, row.applies_to)} ({row.rule})"
        for row in exclusions.itertuples()
        if (number := row.trials_removed if row.applies_to == "trial" else row.participants_removed)
    ]
    sentences = [
        f"We left out {', '.join(losses)}." if losses else "No main trial met a rule of exclusion."
    ]
    limits = exclusions[exclusions["rule"].str.match("validation error|data loss")]
    for row in limits[limits["trials_unchecked"] > 0].itertuples():
        if row.trials_unchecked < is_main(trials).sum():
            sentences.append(
                f"{counted(row.trials_unchecked, 'trial')} could not be checked for {row.rule}."
            )
        else:
            sentences.append(f"The data allow no check for {row.rule}.")
    others = trials["task"][is_main(trials) & ~trials["task"].isin(context.tested_tasks)]
    unused = [
        *(counted(n, f"{kind} trial") for kind, n in _tally(trials["kind"][~is_main(trials)])),
        *(f"{counted(n, 'trial')} of the task {task}" for task, n in _tally(others)),
    ]
    if unused:
        sentences.append(f"The tests do not use {' or '.join(unused)}.")
    if context.tasks:
        sentences.append(f"The tasks analysed were: {', '.join(context.tasks)}.")
    elif context.dataset.is_selection:
        sentences.append(f"The trials are a selection: {methods.GAP}which, and why].")
    if measured := context.window_in_words:
        sentences.append(f"Gaze was measured {measured}.")
    people = counted(tested["participant"].nunique(), "participant")
    return " ".join([*sentences, f"The tests rest on {counted(len(tested), 'trial')} of {people}."])


def _tally(values: pd.Series) -> list[tuple[str, int]]:
    return sorted(values.value_counts().items())


def _summary_table(kept: pd.DataFrame) -> pd.DataFrame:
    means = kept.groupby("participant")[list(MEASURES)].mean()
    table = means.agg(["count", "mean", "std", "min", "max"]).T.rename(index=MEASURES)
    table = table.rename(columns={"count": "participants", "std": "sd"})
    return (
        table[table["participants"] > 0].astype({"participants": int}).reset_index(names="measure")
    )


def _pupil_course(kept: pd.DataFrame, context: Context) -> pd.DataFrame:
    """Mean over participants, at the times for which at least half of a task's trials last."""
    course = context.gaze.samples.pupil_course.join(kept[["task", "participant"]], how="inner")
    by_person = course.groupby(["task", "time_ms", "participant"])["change"].agg(["mean", "size"])
    table = by_person.groupby(["task", "time_ms"]).agg(
        change_percent=("mean", "mean"),
        sem_percent=("mean", "sem"),
        participants=("mean", "size"),
        trials=("size", "sum"),
    )
    most = table.groupby("task")["trials"].transform("max")
    return table[table["trials"] >= most / 2].reset_index()


def _definitions(kept: pd.DataFrame, context: Context) -> pd.DataFrame:
    foreign = {name for paradigm in PARADIGMS.values() for name in paradigm.features}
    return pd.DataFrame(
        {
            "feature": name,
            "unit": feature.unit,
            "description": feature.description,
            "gaze_only": feature.gaze_only,
            "trials_defined": kept[name].count(),
        }
        for name, feature in FEATURES.items()
        if name not in foreign or name in context.paradigm.features
    )


def _summary(trials: pd.DataFrame, kept: pd.DataFrame, people: pd.DataFrame) -> list[str]:
    counts = (
        f"The analysis keeps {len(kept):,} of {counted(len(trials), 'main trial')}, from "
        f"{kept['participant'].nunique():,} of {counted(len(people), 'participant')}."
    )
    if len(kept) < len(trials) / 2:
        caveat = (
            f"Most trials were left out, above all for: {trials['exclusion_reason'].mode()[0]}. "
            "The limits are under [analysis.exclusion] in the settings."
        )
        return [Finding(counts, figure="quality_participants", caveat=caveat, table="exclusions")]
    means = kept.groupby("participant")[list(MEASURES)].mean().mean()
    wording = {
        "accuracy_deg": "accuracy {:.2f}°",
        "rms_s2s_deg": "precision {:.3f}° RMS",
        "data_loss": "data loss {:.1%}",
    }
    known = [text.format(means[name]) for name, text in wording.items() if pd.notna(means[name])]
    text = f"On average: {', '.join(known)}."
    quality = Finding(text, figure="quality_participants", minor=True, table="quality_summary")
    kept_in_words = Finding(counts, table="exclusions", row=0)
    return [kept_in_words, quality] if known else [kept_in_words]


def _versions_in_words(versions: pd.DataFrame) -> list[str]:
    if versions.empty:
        return []
    return [Finding(methods.versions_in_words(versions), table="design_versions", row=1)]


def _notes(trials: pd.DataFrame, context: Context) -> list[str]:
    dataset = context.dataset
    lacks = {
        "The screen's size and distance are unknown, so no degrees are computed, and distances "
        "are in pixels. Import again with --rig to get them.": not any(dataset.screens()),
        "There are no samples, so precision, effective rate and the pupil's change from baseline "
        "are unknown.": not dataset.sample_files,
        "There are no validations, so accuracy is unknown.": dataset.calibrations.empty,
    }
    notes = [note for note, applies in lacks.items() if applies]
    for kind in ("fixation", "saccade", "blink"):
        counts = trials[f"{kind}_count"]
        if unknown := counts.isna().sum():
            where = "any trial" if unknown == len(trials) else counted(unknown, "trial")
            notes.append(f"Nothing is known of {kind}s in {where}; their features are left empty.")
    if without := (trials["fixation_count"] == 0).sum():
        notes.append(f"There was no fixation in {counted(without, 'trial')}.")
    for table, renamed in zip(("trials", "participants"), context.renamed, strict=True):
        notes += [
            f"The column '{old}' of the {table} is called '{new}' here, as its name is taken."
            for old, new in renamed.items()
        ]
    return notes


def draw(findings: Findings, context: Context) -> list[Block]:
    tables = findings.tables

    def table(name: str, caption: str, *, folded: bool = False) -> list[Block]:
        if name not in tables:
            return []
        return [Table(name, tables[name].dropna(axis=1, how="all"), caption, folded)]

    people = tables.get("quality_participants", pd.DataFrame(columns=list(MEASURES)))
    defined = tables["feature_definitions"].query("trials_defined > 0")
    plots: list[Block] = []
    if drawn := [name for name in list(MEASURES)[:4] if people[name].notna().any()]:
        caption = (
            "Each participant's mean over all main trials. Crosses are participants who were left "
            "out, and dashed lines are the limits."
        )
        plots.append(Plot("quality_participants", _participants(people, drawn, context), caption))
    if "pupil_course" in tables:
        caption = (
            "Pupil size over the included trials: mean of participants, ± standard error. It may "
            "jump where shorter trials end."
        )
        plots.append(Plot("pupil_course", _pupil(tables["pupil_course"]), caption))
    return [
        Heading("Accuracy, precision and loss"),
        *table("quality_summary", "Participants' means over the included main trials."),
        *plots,
        *table("quality_participants", "Quality by participant.", folded=True),
        Heading("Exclusions"),
        *table(
            "exclusions",
            "The rules in the order in which they apply to the main trials. A trial counts under "
            "the first that removes it. Where the data do not allow a check, the trial stays.",
        ),
        *([Heading("Versions of the design")] if "design_versions" in tables else []),
        *table("design_versions", "What differs from the version before, and who had which."),
        Heading("A draft of the methods"),
        *map(Paragraph, findings.files["methods.txt"].decode().strip().split("\n\n")),
        *table("methods_checklist", f"The items of {GUIDELINE}.", folded=True),
        *([Table("feature_definitions", defined, _DEFINED, folded=True)] if len(defined) else []),
    ]


def _participants(people: pd.DataFrame, measures: list[str], context: Context) -> Figure:
    rules = context.settings.exclusion
    limits = {"accuracy_deg": rules.max_error_deg, "data_loss": rules.max_participant_data_loss}
    figure, grid = new_figure(
        9, 0.7 + 1.1 * len(measures), len(measures), sharex=True, squeeze=False
    )
    places = np.arange(len(people))
    unclipped = {"clip_on": False, "in_layout": False}
    left_out = people["exclusion_reason"].notna().to_numpy()
    for axes, name in zip(grid[:, 0], measures, strict=True):
        values = people[name].to_numpy()
        axes.plot(places[~left_out], values[~left_out], "o", markersize=4, **unclipped)
        axes.plot(places[left_out], values[left_out], "x", color=COLOURS[1], **unclipped)
        top = 1.15 * np.nanmax(values) or 1
        if limits.get(name, np.inf) < 5 * top:  # A far limit would flatten the points.
            axes.axhline(limits[name], color=GREY, linestyle="--", linewidth=0.8)
            top = max(top, 1.15 * limits[name])
        axes.set(title=MEASURES[name], ylim=(0, top), xlim=(-1, len(people)))
        axes.grid(axis="y")
    every = -(-len(people) // MAX_NAMED_PARTICIPANTS)
    names = [short(name, 12) for name in people["participant"][::every]]
    axes.set_xticks(places[::every], names, rotation=90 * (len("".join(names)) > 60))
    return figure


def _pupil(course: pd.DataFrame) -> Figure:
    figure, axes = new_figure(6.5, 2.4)
    tasks = list(course.groupby("task"))[: len(COLOURS)]
    for (task, rows), colour in zip(tasks, COLOURS, strict=False):
        mean, error = rows["change_percent"], rows["sem_percent"]
        axes.fill_between(
            rows["time_ms"], mean - error, mean + error, color=colour, alpha=0.2, lw=0
        )
        axes.plot(rows["time_ms"], mean, color=colour, label=short(str(task).replace("_", " ")))
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.set(xlabel="Time from stimulus onset (ms)", ylabel="Change from baseline (%)")
    if len(tasks) > 1:
        figure.legend(loc="outside right center")
    return figure
