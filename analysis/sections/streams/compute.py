"""An audit as tables, sentences and the slider's ends."""

from dataclasses import asdict

import pandas as pd

from analysis.sections.findings import Findings
from analysis.streams.audit.families import SCORE
from analysis.streams.audit.pairing import Pairing, Result, bar_of, protects, strongest
from analysis.streams.audit.run import Advice, Audit
from analysis.streams.audit.sweep import Point
from analysis.streams.slider import SLIDER_FILE, Range, Slider, Sliders
from analysis.streams.splits import MIN_PEOPLE

NARROW_MARGIN = 0.05
"""An upper limit this close to the bar could as well lie on its other side."""


def findings_of(audit: Audit) -> Findings:
    findings = Findings({"sweep": _sweep_table(audit), "limits": _limit_table(audit)})
    findings.notes += _notes(audit)
    if audit.raw is None:
        counts = (
            f"{len({t.subject for t in b.tracks})} with {k}" for k, b in audit.benches.items()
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
            sliders[use] = Slider(ranges=ranges, caution=caution and f"for {use} use, {caution}")
    findings.files[SLIDER_FILE] = Sliders(uses=sliders).model_dump_json(indent=1).encode()
    return findings


def _names(point: Point) -> dict[str, str]:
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
        for kind, bench in audit.benches.items()
        for use, limit in bench.limits.items()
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


def _checks(advice: Advice) -> list[Result]:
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
    worst, fair, bar = advice.best.worst, advice.held_out.found, bar_of(raw.worst.found)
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


def _range(top: Point) -> Range:
    """Only the top is audited: lower levels are weaker, and promise nothing."""
    return Range(template=top.family.template, weakest=top.family.weakest, strongest=top.value)


def _notes(audit: Audit) -> list[str]:
    notes = []
    gaze, body = audit.benches.get("gaze"), audit.benches.get("body")
    if any(bench.halve for bench in audit.benches.values()):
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
