"""An audit, from the user's files to a folder of results."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from analysis.report.page import save_table, write_report
from analysis.report.results import replacing_results
from analysis.report.style import report_style
from analysis.sections.findings import Findings
from analysis.sections.streams.compute import findings_of
from analysis.sections.streams.draw import draw
from analysis.streams.audit.run import AuditOptions, run_audit
from analysis.streams.mechanisms import dmm
from analysis.streams.mechanisms.catalogue import WeightFiles
from analysis.streams.mechanisms.mask import TRAINING_STEPS, load_mask, save_mask
from analysis.streams.slider import DMM_FOLDER, MASK_FILE, SLIDER_FILE
from analysis.streams.sources.files import MAX_NUMBERS
from analysis.streams.sources.options import Recordings
from analysis.streams.splits import chimera
from analysis.streams.tracks import Track, by_kind
from stimuli_tools.common.errors import InputError, is_installed, require
from stimuli_tools.common.seeds import generator
from stimuli_tools.common.versions import versions

_RESULT_FILES = (SLIDER_FILE, "limits.csv")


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
    with replacing_results(out) as draft:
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
                parts=draw(findings),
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
        from analysis.streams.mask_training import train_mask

        save_mask(train_mask(tracks, TRAINING_STEPS, seed), target)
    except InputError as error:
        return [f"The motion mask and its composites were left out. {error}"]
    return [
        "The motion mask was trained on these recordings, and may do worse on other people. "
        f"Do not share {MASK_FILE}: it was learnt from raw motion, and would help to undo the mask."
    ]
