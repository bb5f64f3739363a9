"""What holds of a tracker: each function compares two independent accounts of the probe."""

import numpy as np
from scipy.stats import theilslopes

from analysis.io.recording import Recording
from protocols.gaze_checks import share_lost
from protocols.tracker.base import X_COLUMN, ReadBack
from study.hardware.probe import PREFIX, Probe
from study.running.preflight import REFRESH_TOLERANCE, Check
from study.settings import Rig

MAX_MISSING_SAMPLES = 0.001
MAX_LOST_GAZE = 0.5
MAX_GAZE_DIFFERENCE_DEG = 0.1
"""The file is filtered more heavily than the link, so the two never agree exactly."""
MAX_DRIFT_PPM = 200
"""A millisecond in a stimulus of five seconds."""
MAX_STAMP_ERROR_MS = 3
MAX_LATE_FRAMES = 0.01


def read_back(settings: list[ReadBack]) -> Check:
    if wrong := [f"{s.name} is {s.reply}, not {s.sent}" for s in settings if s.agrees is False]:
        return Check("read-back", False, f"{'; '.join(wrong)}. Look at the Host's options.")
    if not settings:
        return Check("read-back", True, "this tracker takes no settings")
    silent = [setting.name for setting in settings if setting.agrees is None]
    found = f"{len(settings) - len(silent)} of {len(settings)} settings come back as they were sent"
    rest = f"; the tracker does not report {', '.join(silent)}" if silent else ""
    return Check("read-back", True, found + rest)


def link_samples(probe: Probe, rig: Rig) -> Check:
    samples, rate_hz = probe.samples, rig.tracker.rate_hz
    start_ms, end_ms = probe.ticks[0].tracker_ms, probe.ticks[-1].tracker_ms
    arrived = np.count_nonzero((samples[:, 0] >= start_ms) & (samples[:, 0] < end_ms))
    due = round((end_ms - start_ms) * rate_hz / 1000)
    lost = max(share_lost(samples, [eye]) for eye in rig.tracker.eye_names)
    found = f"{arrived} of the {due} samples due at {rate_hz} Hz arrived; {lost:.0%} lack gaze"
    if abs(arrived - due) > MAX_MISSING_SAMPLES * due:
        return Check("samples", False, f"{found}. Check the cable, and close other programs.")
    if lost > MAX_LOST_GAZE:
        return Check("samples", False, f"{found}. Keep the Host's mouse buttons up.")
    return Check("samples", True, found)


def file_samples(probe: Probe, file: Recording, rig: Rig) -> Check:
    link = probe.samples
    _, in_link, in_file = np.intersect1d(link[:, 0], file.samples["time_ms"], return_indices=True)
    found = f"the file holds {len(in_link)} of the link's {len(link)} samples"
    remedy = "Send us the saved file."
    if not len(link) or len(in_link) < (1 - MAX_MISSING_SAMPLES) * len(link):
        return Check("file", False, f"{found}. {remedy}")
    medians_px = []
    for eye in rig.tracker.eye_names:
        filed_px = file.samples.reindex(columns=[f"{eye}_x", f"{eye}_y"]).to_numpy(float)[in_file]
        apart_px = np.hypot(*(link[in_link, X_COLUMN[eye] : X_COLUMN[eye] + 2] - filed_px).T)
        if np.isnan(apart_px).all():
            return Check("file", False, f"{found}, but no gaze of the {eye} eye to compare.")
        medians_px.append(np.nanmedian(apart_px))
    apart_deg = max(medians_px) / rig.screen.px_per_deg
    found += f", and their gaze differs by {apart_deg:.3f}° in the median"
    agrees = apart_deg <= MAX_GAZE_DIFFERENCE_DEG
    return Check("file", agrees, found if agrees else f"{found}. {remedy}")


def file_messages(probe: Probe, file: Recording) -> Check:
    sent = [message.text for message in probe.ticks + probe.burst]
    filed = [text for text in file.messages["text"] if text.startswith(PREFIX)]
    burst_ms = probe.burst[-1].local_ms - probe.burst[0].local_ms
    found = (
        f"{len(set(sent) & set(filed))} of {len(sent)} are whole in the file, with a burst of "
        f"{len(probe.burst)} in {burst_ms:.0f} ms"
    )
    if filed != sent:
        return Check("messages", False, f"{found}; some are lost, cut or out of order.")
    return Check("messages", True, found)


def clocks(probe: Probe, file: Recording) -> Check:
    stamps_ms = dict(zip(file.messages["text"], file.messages["time_ms"], strict=True))
    ticks = [(*tick[1:], stamps_ms[tick.text]) for tick in probe.ticks if tick.text in stamps_ms]
    if 2 * len(ticks) < len(probe.ticks):
        return Check("clocks", False, "too few messages are in the file to compare the clocks.")
    local_ms, estimated_ms, stamped_ms = np.transpose(ticks)
    # Medians, since the system may hold any one message up.
    drift_ppm = 1e6 * theilslopes(stamped_ms - local_ms, local_ms).slope
    error_ms = np.median(np.abs(stamped_ms - estimated_ms))
    found = (
        f"the tracker's drifts from this computer's by {round(drift_ppm):+d} ppm, and stamps a "
        f"message {error_ms:.1f} ms from the time expected"
    )
    if abs(drift_ppm) > MAX_DRIFT_PPM or error_ms > MAX_STAMP_ERROR_MS:
        limits = f"The limits are {MAX_DRIFT_PPM} ppm and {MAX_STAMP_ERROR_MS} ms"
        return Check("clocks", False, f"{found}. {limits}; turn off the PC's power saving.")
    return Check("clocks", True, found)


def frames(probe: Probe, rig: Rig, *, is_pilot: bool) -> Check:
    intervals_ms, frame_ms = np.diff(probe.flips_ms), 1000 / rig.monitor.refresh_hz
    median_ms, late = np.median(intervals_ms), intervals_ms > 1.5 * frame_ms
    found = (
        f"{late.sum()} of {len(late)} were late while recording; the median took "
        f"{median_ms:.2f} ms and the longest {intervals_ms.max():.1f} ms"
    )
    if late.mean() <= MAX_LATE_FRAMES and abs(median_ms / frame_ms - 1) <= REFRESH_TOLERANCE:
        return Check("frames", True, found)
    found += f", where {frame_ms:.2f} ms are due"
    if is_pilot:
        return Check("frames", True, f"{found}, which will do for a pilot only")
    return Check("frames", False, f"{found}. Turn on vertical sync, and close other programs.")
