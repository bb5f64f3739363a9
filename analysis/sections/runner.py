"""Run the sections of an analysis, and write their tables and the report."""

import shutil
import traceback
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from analysis.dataset.sharing import TYPED, origin_of
from analysis.features.table import FEATURES
from analysis.models.classifiers import MODELS
from analysis.report.page import (
    FINDINGS_TABLE,
    REPORT_FILE,
    Chapter,
    Lead,
    Page,
    findings_table,
    render_part,
    save_table,
    table_file,
    write_page,
)
from analysis.report.style import report_style
from analysis.sections import record
from analysis.sections.builtin import all_sections
from analysis.sections.context import Context
from analysis.sections.findings import Findings, UnsupportedError
from analysis.sections.record import SectionResult
from analysis.sections.section import Section
from stimuli_tools.common.errors import GazelabError, GazelabWarning, InputError, MissingExtraError
from stimuli_tools.common.extensions import active_extensions
from stimuli_tools.common.files import PACKAGE_FILE, files_in, refuse_target
from stimuli_tools.common.outputs import results_in
from stimuli_tools.common.settings import suggest
from stimuli_tools.common.stored import versions

_UNFINISHED = "This report is unfinished. While the analysis runs, reload the page to see more."


@dataclass(frozen=True, repr=False)
class Outcome:
    """What an analysis came to."""

    report: Path
    """The page."""
    summary: list[str]
    """The findings of the sections that ran, as sentences."""
    skipped: dict[str, str]
    """The reason for each section that the data cannot support."""
    failed: dict[str, Exception]
    """The error of each section that stopped."""
    left_out: list[str]
    """Which tasks, and which part of each trial, were not analysed."""
    simulated: bool
    """Whether the data are simulated."""

    def __repr__(self) -> str:
        lines = [f"Report {self.report}{' (simulated data)' if self.simulated else ''}"]
        lines += [*self.left_out, *self.summary]
        lines += [f"Skipped {name}. {reason}" for name, reason in self.skipped.items()]
        lines += [f"Failed: {name}, with {error!r}" for name, error in self.failed.items()]
        return "\n  ".join(lines)


def run_sections(
    context: Context,
    out_dir: Path,
    only: Collection[str] = (),
    further: Sequence[Section] = (),
    announce: Callable[[str], None] | None = None,
    left_out: Sequence[str] = (),
) -> Outcome:
    """Do the work of `analysis.analyze`. A section that is skipped or fails stops no other."""
    is_watched_first_run = announce is not None and not results_in(out_dir).manifest.exists()
    sections, announce = [*all_sections(), *further], announce or (lambda title: None)
    chosen = _chosen(sections, only)
    # What matters in other libraries' warnings is in the sections' notes.
    # More threads would only spin on matrices this small, and round otherwise than a worker does.
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1, "blas"):
        warnings.simplefilter("default", GazelabWarning)
        announce("Features")
        _check(context, chosen, out_dir)
        data = record.dataset_digest(context.dataset)
        # A section that was once asked for stays while others are run again.
        asked = {*(s.name for s in chosen), *record.earlier_sections(out_dir)} if only else set()
        sections = [s for s in sections if s.name in asked or _applies(s, context)]
        chosen = [section for section in chosen if section in sections]
        inputs = {section.name: _inputs(section, context, data) for section in sections}
        others = [section for section in sections if section not in chosen]
        failed: dict[str, Exception] = {}
        ran: dict[str, SectionResult] = {}
        published: set[str] = set()
        for stage in _stages(chosen) if is_watched_first_run else [chosen]:
            with results_in(out_dir).replacing() as draft:
                results = _carry_over(others, inputs, out_dir, draft)
                _copy(published & results_in(out_dir).untouched() if ran else (), out_dir, draft)
                _save_features(context, draft)
                for section in stage:
                    announce(section.title)
                    ran[section.name] = _run(section, context, draft, inputs[section.name], failed)
                published = set(files_in(draft))
                waiting = {s.name: _still_to_come(s, draft) for s in chosen if s.name not in ran}
                results |= ran | waiting
                results = {section.name: results[section.name] for section in sections}
                _write_report(context, results, data, left_out, draft, is_finished=not waiting)
            if waiting and len(ran) == 1:
                announce(f"You can already read {out_dir / REPORT_FILE}. It grows as the rest runs")
    return Outcome(
        out_dir / REPORT_FILE,
        [_in_summary(lead) for result in ran.values() for lead in result.part.leads],
        {name: r.part.skipped for name, r in ran.items() if r.part.skipped and name not in failed},
        failed,
        list(left_out),
        context.dataset.info.simulated,
    )


def _in_summary(lead: Lead) -> str:
    sentence = f"{lead.text} {lead.caveat}".rstrip()
    return f"Exploratory: {sentence}" if lead.kind == "exploratory" else sentence


def _chosen(sections: list[Section], only: Collection[str]) -> list[Section]:
    names = [section.name for section in sections]
    asked = [word.strip().casefold() for text in only for word in text.split(",")]
    for name in asked:
        if name not in names:
            raise InputError(f"--only: there is no section '{name}'. {suggest(name, names)}")
    return [section for section in sections if section.name in asked or not asked]


def _stages(chosen: list[Section]) -> list[list[Section]]:
    """The first section, the other quick ones, and the rest. Each is published when it is done.

    That suits a first run alone: earlier results stay whole until the new ones are.
    """
    slow = next((n for n, s in enumerate(chosen) if "prediction" in s.settings), len(chosen))
    ends = sorted({0, *(end for end in (1, slow) if end < len(chosen))})
    return [chosen[start:end] for start, end in pairwise([*ends, len(chosen)])]


def _still_to_come(section: Section, draft: Path) -> SectionResult:
    reason = f"It has not run yet. If the analysis was stopped, add it with --only {section.name}."
    part = Chapter(section.title, skipped=reason)
    return SectionResult(part=render_part(part, draft, simulated=False))


def _applies(section: Section, context: Context) -> bool:
    return section.applies is None or section.applies(context)


def _check(context: Context, chosen: list[Section], out_dir: Path) -> None:
    """Refuse bad input before the long work begins."""
    refuse_target(out_dir, source=context.dataset.folder if context.dataset.info.identity else None)
    if (out_dir / PACKAGE_FILE).exists():
        raise InputError(f"{out_dir} holds a dataset. Name another folder for the results.")
    if context.dataset.trials.empty:
        raise InputError(f"{context.dataset.folder}: the dataset has no trials to analyse.")
    context.check_label()
    context.paradigm.check()
    for section in chosen:
        if section.check:
            section.check(context)
    if context.workers.scheduler:
        replace(context.workers, show_progress=False).map(str, ["Does it answer?"], "")


def _inputs(section: Section, context: Context, data: str) -> dict[str, str]:
    of_others = {group for other in all_sections() for group in other.settings} - {
        *section.settings
    }
    inputs = {
        "the data": [data, section.inputs],
        "the settings": context.settings.model_dump(exclude=of_others),
        "the label": [context.label, context.asks_label],
        "the choice of trials": [context.tasks, context.window_ms, *filter(None, [context.around])],
        "the extensions": [active_extensions().sha256, list(FEATURES), list(MODELS)],
        "the seed": context.seed,
        "the software": versions(*record.LIBRARIES),
    }
    return {name: record.digest(value) for name, value in inputs.items()}


def _carry_over(
    others: list[Section],
    inputs: dict[str, dict[str, str]],
    out_dir: Path,
    draft: Path,
) -> dict[str, SectionResult]:
    """Copy into the draft what is still true of the sections that do not run."""
    earlier = record.earlier_sections(out_dir) if others else {}
    results, outdated = {}, {}
    for section in others:
        name, old = section.name, earlier.get(section.name)
        changed = [
            key
            for key, value in inputs[name].items()
            if old and old.inputs.get(key, value) != value
        ]
        if old and not changed:
            _copy(old.files, out_dir, draft)
            results[name] = old
            continue
        reason = "It was not asked for."
        if changed:
            outdated[name] = changed
            reason = f"Its earlier results were removed, as {' and '.join(changed)} changed."
        part = Chapter(section.title, skipped=f"{reason} Add it with --only {name}.")
        results[name] = SectionResult(part=render_part(part, draft, simulated=False))
    if outdated:
        causes = " and ".join(dict.fromkeys(cause for each in outdated.values() for cause in each))
        warnings.warn(
            f"The earlier results of {', '.join(outdated)} will be removed from {out_dir}, as "
            f"{causes} changed. To keep them, stop now and name another folder with --out.",
            GazelabWarning,
            stacklevel=1,
        )
    return results


def _copy(files: Iterable[str], out_dir: Path, draft: Path) -> None:
    for file in files:
        (draft / file).parent.mkdir(exist_ok=True)
        shutil.copy2(out_dir / file, draft / file)


def _save_features(context: Context, draft: Path) -> None:
    simulated = context.dataset.info.simulated
    features = context.all_trials.drop(columns=_typed_columns(context), errors="ignore")
    for name, table in {"features": features, "areas": context.areas}.items():
        if len(table) and not (draft / table_file(name)).exists():
            save_table(table, name, draft, simulated=simulated)


def _typed_columns(context: Context) -> list[str]:
    """Results get passed on with the report, so typed answers stay in the study's dataset."""
    dataset = context.dataset
    names = [
        renamed.get(column, column)
        for table, renamed in zip(("trials", "participants"), context.renamed, strict=True)
        for column in dataset.tables[table]
        if origin_of(dataset.info, table, column) == TYPED
    ]
    return [name for name in names if name != context.label]


def _run(
    section: Section,
    context: Context,
    draft: Path,
    inputs: dict[str, str],
    failed: dict[str, Exception],
) -> SectionResult:
    """Run and draw one section. If it fails, its error is added to `failed`."""
    before, findings, simulated = files_in(draft), Findings(), context.dataset.info.simulated
    try:
        findings = section.run(context)
        if FINDINGS_TABLE in findings.tables:
            raise InputError(f"The report has its own table '{FINDINGS_TABLE}'. Rename this one.")
        for name, table in findings.tables.items():
            save_table(table, name, draft, simulated=simulated)
        for name, content in findings.files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content)
        with report_style():
            drawn = section.draw(findings, context)
        blocks = [item for item in drawn if not isinstance(item, Page)]
        pages = [item for item in drawn if isinstance(item, Page)]
        whole = Chapter(
            section.title, blocks, findings.notes, pages=pages, findings=findings.summary
        )
        part = render_part(whole, draft, simulated=simulated)
    except (UnsupportedError, MissingExtraError) as reason:
        part = render_part(Chapter(section.title, skipped=str(reason)), draft, simulated=simulated)
    except Exception as error:  # One section's fault must not cost the others' results.
        failed[section.name] = error
        broken = Chapter(section.title, skipped=_explain(error, section, draft), failed=True)
        part = render_part(broken, draft, simulated=simulated)
    made = f"{datetime.now().astimezone():%Y-%m-%d %H:%M %z}"
    if context.full:
        made += ", with --full"
    files = sorted(set(files_in(draft)) - set(before))
    return SectionResult(part=part, summary=findings.summary, files=files, inputs=inputs, made=made)


def _explain(error: Exception, section: Section, draft: Path) -> str:
    if isinstance(error, GazelabError):
        return str(error)
    file = f"{section.name}-error.txt"
    (draft / file).write_text("".join(traceback.format_exception(error)), encoding="utf-8")
    return f"It stopped with {error!r}. The details are in {file}."


def _write_report(
    context: Context,
    results: dict[str, SectionResult],
    data: str,
    opening: Sequence[str],
    draft: Path,
    *,
    is_finished: bool,
) -> None:
    info = context.dataset.info
    made = {name: result.made for name, result in results.items()}
    facts: dict[str, Any] = record.describe(context, data, made)
    findings = findings_table({name: result.part for name, result in results.items()})
    save_table(findings, FINDINGS_TABLE, draft, simulated=info.simulated)
    write_page(
        draft,
        title=info.title,
        opening=[*opening, *info.notes],
        notice="" if is_finished else _UNFINISHED,
        parts=[result.part for result in results.values()],
        simulated=info.simulated,
        record=facts,
    )
    record.save(draft, facts, results)
