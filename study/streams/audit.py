"""An audit of the user's files: its tables, its verdict, and the folder that holds them."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from analysis.report.page import save_table, write_report
from analysis.report.style import report_style
from analysis.sections.findings import Findings
from analysis.streams.attackers.matching import MIN_PEOPLE, chimera
from analysis.streams.audit.run import (
    Advice,
    AttackResult,
    Audit,
    AuditOptions,
    Pairing,
    protection_threshold,
    protects,
    run_audit,
    strongest,
)
from analysis.streams.audit.sweep import SCORE, Setting
from analysis.streams.mechanisms import dmm
from analysis.streams.mechanisms.catalogue import WeightFiles
from analysis.streams.mechanisms.mask import TRAINING_STEPS, load_mask, save_mask
from analysis.streams.reading import MAX_NUMBERS, Recordings
from analysis.streams.slider import DMM_FOLDER, MASK_FILE, SLIDER_FILE, LevelRanges, Range, Sliders
from analysis.streams.tracks import Track, by_kind
from stimuli_tools.common.errors import InputError, is_installed, require
from stimuli_tools.common.outputs import results_in
from stimuli_tools.common.seeds import generator
from stimuli_tools.common.stored import versions
from study.streams.audit_page import page_parts

_RESULT_FILES = (SLIDER_FILE, "limits.csv")
NARROW_MARGIN = 0.05
"""An upper limit this close to the bar could as well lie on its other side."""


def check_before_work(out: Path, weights: WeightFiles, options: AuditOptions) -> None:
    """Refuse now what would otherwise fail, or do harm, minutes later."""
    if (out / "report.html").exists() and not any((out / n).exists() for n in _RESULT_FILES):
        raise InputError(f"{out} holds a report of something else. Choose another --out.")
    if options.network:
        require("torch", "--network")
    if weights.mask:
        load_mask(weights.mask)
    if weights.dmm:
        dmm.load_networks(weights.dmm)


def write_audit(
    recordings: Recordings,
    out: Path,
    options: AuditOptions,
    *,
    sources: Sequence[Path],
    weights: WeightFiles,
    chimeric: bool = False,
) -> Findings:
    """Audit the recordings, and write the report, its tables, the slider's ends and the mask."""
    tracks, notes = recordings.tracks, list(recordings.notes)
    if recordings.shortened:
        notes.append(
            f"An audit reads {MAX_NUMBERS:,} numbers at most, so it took a part of each person's "
            "frames. An attacker with all of them would do better."
        )
    if chimeric:
        streams, rng = by_kind(tracks), generator(options.seed, "chimera")
        tracks = chimera(streams.get("gaze", []), streams.get("body", []), rng)
        notes.append("The identities are chimeric: one person's gaze with another's body.")
    with results_in(out).replacing() as draft:
        notes += _provide_mask(tracks, weights.mask, draft / MASK_FILE, options.seed)
        used = draft / MASK_FILE if (draft / MASK_FILE).exists() else None
        if weights.dmm:  # The slider may need them, wherever the audit's folder goes.
            (draft / DMM_FOLDER).mkdir()
            for name in dmm.FILES:
                shutil.copyfile(weights.dmm / name, draft / DMM_FOLDER / name)
        findings = findings_of(run_audit(tracks, weights._replace(mask=used), options))
        findings.notes[:0] = notes
        for name, table in findings.tables.items():
            save_table(table, name, draft, simulated=recordings.simulated)
        for name, content in findings.files.items():
            (draft / name).write_bytes(content)
        record = {
            "files": [path.resolve().name for path in sources],
            "people": len({track.subject for track in tracks}),
            "recordings": len({track.key for track in tracks}),
            "gallery recordings": options.enrol or "the first half",
            "seed": options.seed,
            "seeds": options.seeds,
            "versions": versions("numpy", "torch"),
        }
        with report_style():
            write_report(
                draft,
                title="Audit of gaze and body streams",
                summary=findings.summary,
                parts=page_parts(findings),
                simulated=recordings.simulated,
                record=record,
            )
    return findings


def _provide_mask(
    tracks: Sequence[Track], given: Path | None, target: Path, seed: int
) -> list[str]:
    """Put the user's mask at `target`, or train one. Return what the reader should know."""
    if "body" not in by_kind(tracks):
        return []
    if given:
        shutil.copyfile(given, target)
        return []
    try:
        if not is_installed("torch"):
            raise InputError("Training one needs the 'deep' extra; or give one with --mask.")
        from analysis.streams.mechanisms.mask_training import train_mask

        save_mask(train_mask(tracks, TRAINING_STEPS, seed), target)
    except InputError as error:
        return [f"The motion mask and its composites were left out. {error}"]
    return [
        "The motion mask was trained on these recordings, and may do worse on other people. "
        f"Do not share {MASK_FILE}: it was learnt from raw motion, and would help to undo the mask."
    ]


def findings_of(audit: Audit) -> Findings:
    findings = Findings({"sweep": _sweep_table(audit), "limits": _limit_table(audit)})
    findings.notes += _notes(audit)
    if audit.raw is None:
        counts = (
            f"{len({t.subject for t in b.tracks})} with {k}" for k, b in audit.sweepers.items()
        )
        findings.summary.append(
            f"Identification was not measured, so nothing is recommended: four folds need "
            f"{MIN_PEOPLE} people with each stream, and there are {' and '.join(counts)}. "
            "The report gives what each mechanism costs."
        )
        return findings
    worst = audit.raw.worst
    findings.summary.append(f"Unprotected, Rank-1 is {worst.found} (attacker: {worst.attacker}).")
    rows = [row for use in audit.advice for row in _pairing_rows(use, audit, audit.raw)]
    findings.tables["pairings"] = pd.DataFrame(rows)
    findings.tables["attacks"] = pd.DataFrame(
        _names(point) | {"attacker": result.attacker} | asdict(result.found)
        for point, results in audit.results.items()
        for result in results
    )
    sliders = {}
    for use, advice in audit.advice.items():
        caution = _caution(advice, audit.raw)
        findings.summary.append(f"For {use} use, {_verdict(advice, caution, audit.raw)}")
        if advice.best:
            ranges = {kind: _range(point) for kind, point in advice.best.points.items()}
            sliders[use] = LevelRanges(
                ranges=ranges, caution=caution and f"for {use} use, {caution}"
            )
    findings.files[SLIDER_FILE] = Sliders(uses=sliders).model_dump_json(indent=1).encode()
    return findings


def _names(point: Setting) -> dict[str, str]:
    return {"stream": point.family.kind, "family": point.family.name, "mechanism": point.mechanism}


def _sweep_table(audit: Audit) -> pd.DataFrame:
    rows = []
    for point, results in audit.results.items():
        row = _names(point) | point.utility
        if results:
            row["seeds"] = point.seeds
            worst = strongest(results)
            row |= {f"rank1_{r.attacker.replace(' ', '_')}": r.found.rank1 for r in results[::2]}
            row |= {"strongest_attacker": worst.attacker} | asdict(worst.found)
        rows.append(row)
    return pd.DataFrame(rows).dropna(axis="columns", how="all")


def _limit_table(audit: Audit) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "use": use,
            "stream": kind,
            "metric": limit.metric,
            "limit": limit.value,
            "text": limit.text,
        }
        for kind, sweeper in audit.sweepers.items()
        for use, limit in sweeper.limits.items()
    )


def _pairing_rows(use: str, audit: Audit, raw: Pairing) -> list[dict]:
    advice, rows = audit.advice[use], []
    for pairing in advice.pairings:
        row: dict = {"use": use}
        for kind, point in pairing.points.items():
            row |= {f"{kind}_family": point.family.name, f"{kind}_mechanism": point.mechanism}
            row[f"{kind}_rank1"] = strongest(audit.results[point]).found.rank1
        row |= {"attacker": pairing.worst.attacker} | asdict(pairing.worst.found)
        network = [r.found.rank1 for r in pairing.results if r.attacker == "network"]
        row |= {"rank1_network": network[0]} if network else {}
        row["in_paper"] = all(point.family.in_paper for point in pairing.points.values())
        row["within_limits"] = pairing.is_within(advice.limits)
        row["protects"] = protects([*pairing.results, *_checks(advice)], raw.worst.found)
        if pairing is advice.best and advice.held_out:
            found = advice.held_out.found
            row |= {"held_out_rank1": found.rank1, "held_out_ci_high": found.ci_high}
        rows.append(row | {"best": pairing is advice.best})
    return rows


def _checks(advice: Advice) -> list[AttackResult]:
    """What must lie below the bar before any pairing is said to protect."""
    return [advice.held_out, *advice.best.results] if advice.best and advice.held_out else []


def _caution(advice: Advice, raw: Pairing) -> str | None:
    if raw.worst.found.ci_low <= raw.worst.found.chance:
        return (
            "nothing is recommended: even the raw recordings are not clearly identified, so "
            "protection cannot be shown. More people or longer recordings may tell."
        )
    if advice.best is None or not protects(_checks(advice), raw.worst.found):
        return "no pairing within the limits protects."
    return None


def _verdict(advice: Advice, caution: str | None, raw: Pairing) -> str:
    if advice.best is None or advice.held_out is None:
        return str(caution)
    names = " with ".join(f"{kind} {point.mechanism}" for kind, point in advice.best.points.items())
    worst, fair, bar = (
        advice.best.worst,
        advice.held_out.found,
        protection_threshold(raw.worst.found),
    )
    outcome = (
        f"the strongest attacker ({worst.attacker}) reaches {worst.found}. A pairing chosen on "
        f"other people leaves {fair.rank1:.1%} (at most {fair.ci_high:.1%}). To protect, both "
        f"upper limits must stay below {bar:.1%}."
    )
    if caution:
        return f"{caution} The least exposed is {names}, where {outcome}"
    if bar - max(worst.found.ci_high, fair.ci_high) < NARROW_MARGIN:
        outcome += " That is narrow, and another --seed may find that nothing protects."
    return f"the recommendation is {names}. There {outcome}"


def _range(top: Setting) -> Range:
    """Only the top is audited: lower levels are weaker, and promise nothing."""
    return Range(template=top.family.template, weakest=top.family.weakest, strongest=top.value)


def _notes(audit: Audit) -> list[str]:
    notes = []
    gaze, body = audit.sweepers.get("gaze"), audit.sweepers.get("body")
    if any(sweeper.halve for sweeper in audit.sweepers.values()):
        notes.append(
            "Too few people have two recordings, so the halves of one stand in for two. "
            "Halves are much more alike than visits are, which raises Rank-1."
        )
    if gaze and not any(track.area_at for track in gaze.tracks):
        notes.append("The data has no areas of interest, so squares of 10° stand in for them.")
    if body and body.limits.get("competitive", SCORE) != SCORE:
        notes.append(
            "Only replays have a score, so competitive use is held to the casual limit for head "
            "and hands. That limit allows delays that a fast game would not."
        )
    if audit.raw and not audit.raw.network_tried:
        notes.append("The network was not among the attackers. --network adds it.")
    return notes
