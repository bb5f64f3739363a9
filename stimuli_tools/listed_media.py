"""Preparing the videos, sounds and paths that a study's lists name.

Each becomes a `Picture` with a `Clip`, so that it is stored, hashed and versioned as an image is.
The picture shows a video's first frame, a sound's waveform, or a path's course.
"""

import os
import shutil
import time
from array import array
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from stimuli_tools.catalogue import IMAGE_FOLDER, Clip
from stimuli_tools.clips import (
    CONVERT_VIDEO,
    has_sound,
    inspect_video,
    sound_blocks,
    video_frames,
)
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import file_sha256, path_in_errors, safe_name
from stimuli_tools.geometry import Screen
from stimuli_tools.motion import read_path
from stimuli_tools.sound import RATE_HZ

MAX_HOURS = 3
_MAX_SIDE_PX = 8192
_DECODING_CORES = max(1, min(4, (os.cpu_count() or 1) - 1))
"""One core is left for the window and the tracker."""
_HEAD_START_S = 0.5
"""What decoding may fall behind a video, since the first frames are ready before it begins."""
_MISSING_MS = 500
"""A video that ends this much sooner than its header says is cut off."""
_PEAK_SAMPLES = 256
_SKETCH_PX = (600, 150)
_PAPER, _INK = "white", "#2d6a8f"


def prepare_video(path: Path, folder: Path) -> tuple[Image.Image, Clip]:
    """Decode all of it, as a session will, and copy it unchanged into a stimuli folder."""
    facts = inspect_video(path)
    if max(facts.size_px) > _MAX_SIDE_PX:
        raise InputError(f"{path} is over {_MAX_SIDE_PX} px wide or high. Export it smaller.")
    _refuse_long(path, facts.duration_ms)
    frames = video_frames(path)
    _, first = next(frames)
    times_ms, began_s = [0.0], time.process_time()
    for time_ms, _ in frames:
        if time_ms <= times_ms[-1]:
            raise InputError(f"{path} has frames out of order. Convert it: {CONVERT_VIDEO}")
        times_ms.append(time_ms)
        _refuse_long(path, time_ms)
        # Processor time, so that the verdict does not depend on what else is running.
        if (time.process_time() - began_s) / _DECODING_CORES > time_ms / 1000 + _HEAD_START_S:
            raise InputError(
                f"{path} cannot be decoded in time on this computer: it falls behind after "
                f"{time_ms / 1000:.1f} s. Make it smaller or plainer: "
                + CONVERT_VIDEO.replace("-c:v", "-vf scale=1280:-2 -r 30 -c:v")
            )
    if len(times_ms) == 1:
        raise InputError(f"{path} has only one frame. Show it as an `image`.")
    frame_ms = times_ms[-1] / (len(times_ms) - 1)
    duration_ms = times_ms[-1] + frame_ms
    if facts.duration_ms - duration_ms > _MISSING_MS + frame_ms and _has_own_length(path):
        raise InputError(
            f"{path} is cut off after {duration_ms / 1000:.1f} of its "
            f"{facts.duration_ms / 1000:.1f} s. Copy or export it again."
        )
    is_regular = np.abs(times_ms - frame_ms * np.arange(len(times_ms))).max() < 1
    sha256 = file_sha256(path)
    file = _stored_name(path, sha256, path.suffix.lower())
    with path_in_errors(folder / file):
        shutil.copyfile(path, folder / file)
    track = Clip()
    if has_sound(path):
        track, peaks = _store_sound(path, sound_blocks(path, facts.start_ms), folder)
        if not peaks.any():  # Many editors add a silent track, which must not ask for a device.
            (folder / track.sound_file).unlink()
            track = Clip()
    return Image.fromarray(first).convert("RGB"), track.model_copy(
        update={
            "video_file": file,
            "video_sha256": sha256,
            "duration_ms": round(duration_ms, 3),
            "n_frames": len(times_ms),
            "irregular_times_ms": () if is_regular else tuple(np.round(times_ms, 3).tolist()),
        }
    )


def prepare_sound(path: Path, folder: Path) -> tuple[Image.Image, Clip]:
    clip, peaks = _store_sound(path, sound_blocks(path), folder)
    if not len(peaks):
        raise InputError(f"{path} is empty. Export it again.")
    width_px, height_px = _SKETCH_PX
    image = Image.new("RGB", _SKETCH_PX, _PAPER)
    starts = np.arange(width_px) * len(peaks) // width_px
    for x_px, peak in enumerate(np.maximum.reduceat(peaks, starts).clip(0, 1)):
        ends_px = height_px / 2 * (1 - peak), height_px / 2 * (1 + peak)
        ImageDraw.Draw(image).line((x_px, ends_px[0], x_px, ends_px[1]), _INK)
    return image, clip


def prepare_path(path: Path, screen: Screen) -> tuple[Image.Image, Clip]:
    clip, scale = read_path(path), _SKETCH_PX[0] / screen.width_px
    _, x, y = np.transpose(clip.path)
    points_px = scale * np.column_stack(screen.to_px(x, y) if clip.path_in_degrees else (x, y))
    image = Image.new("RGB", (_SKETCH_PX[0], round(scale * screen.height_px)), _PAPER)
    ImageDraw.Draw(image).line(points_px.ravel().tolist(), _INK, width=2)
    return image, clip


def _store_sound(path: Path, blocks: Iterable[np.ndarray], folder: Path) -> tuple[Clip, np.ndarray]:
    """Write a WAV file that a session can play as it is. Also return its envelope."""
    import soundfile

    blocks = (block for block in blocks if len(block))
    first = next(blocks, np.zeros((0, 1), np.float32))
    draft, peaks = folder / _stored_name(path, file_sha256(path), ".draft"), array("f")
    with (
        path_in_errors(draft),
        draft.open("wb") as file,
        soundfile.SoundFile(file, "w", RATE_HZ, first.shape[1], "PCM_24", format="WAV") as wav,
    ):
        for block in chain([first], blocks) if len(first) else ():
            wav.write(block)
            _refuse_long(path, 1000 * wav.frames / RATE_HZ)
            starts = np.arange(0, len(block), _PEAK_SAMPLES)
            peaks.extend(np.maximum.reduceat(np.abs(block).max(axis=1), starts))
        duration_ms = round(1000 * wav.frames / RATE_HZ, 3)
    sha256 = file_sha256(draft)
    name = _stored_name(path, sha256, ".wav")
    draft.replace(folder / name)
    clip = Clip(sound_file=name, sound_sha256=sha256, duration_ms=duration_ms)
    return clip, np.array(peaks)


def _stored_name(path: Path, sha256: str, suffix: str) -> str:
    """Under its hash, a file never takes the place of one that a session played."""
    return f"{IMAGE_FOLDER}/{safe_name(path.stem)[:30]}-{sha256[:12]}{suffix}"


def _has_own_length(path: Path) -> bool:
    """Matroska gives only the length of the whole file, whose sound may outlast its pictures."""
    return path.suffix.lower() not in (".mkv", ".webm") or not has_sound(path)


def _refuse_long(path: Path, duration_ms: float) -> None:
    if duration_ms > MAX_HOURS * 3_600_000:
        raise InputError(f"{path} lasts over {MAX_HOURS} hours. Cut it into parts.")
