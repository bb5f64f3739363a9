"""Decoding videos and sounds with PyAV. Sessions, the viewer and the plots all get frames here."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from stimuli_tools.common.errors import InputError
from stimuli_tools.sound import RATE_HZ

CONVERT_VIDEO = "ffmpeg -i INPUT -c:v libx264 -pix_fmt yuv420p -crf 18 OUTPUT.mp4"
_SEEK_BACK_MS = (0, 5_000, 60_000)
"""Some containers land after the time that they were asked for, and are asked again."""
_DECODE_ON_S = 2
"""Up to this far ahead, decoding on is quicker than seeking."""
_ROUNDING_MS = 0.5
"""A frame's time may have been rounded down, by a table or by the viewer's page."""


class VideoFacts(NamedTuple):
    """What a video's header and first frame tell."""

    size_px: tuple[int, int]
    """Upright, and with square pixels."""
    frame_rate_hz: float
    duration_ms: float
    start_ms: float
    """The first frame's time in the file, from which all others count."""


def inspect_video(path: Path) -> VideoFacts:
    with _opened(path, "video") as (container, stream):
        first = _first_frame(path, container, stream)
        rate_hz = float(stream.guessed_rate or stream.average_rate or 0)
        seconds = (stream.duration or 0) * stream.time_base or (container.duration or 0) / 1e6
        start_ms = 1000 * (first.time or 0)
        return VideoFacts(_size_px(stream, first), rate_hz, 1000 * float(seconds), start_ms)


def video_frames(
    path: Path, size_px: tuple[int, int] | None = None
) -> Generator[tuple[float, np.ndarray], None, None]:
    """Each frame's time in ms from the first, and its upright pixels as rows of RGBA."""
    with _opened(path, "video") as (container, stream):
        from av.video.reformatter import VideoReformatter

        stream.thread_type = "AUTO"
        converter, start_s = VideoReformatter(), None
        for number, frame in enumerate(container.decode(stream)):
            if frame.is_corrupt:
                raise InputError(f"{path} is damaged at its frame {number}. Export it again.")
            # A bare stream, such as a .h264 file, has no times.
            time_s = number / stream.guessed_rate if frame.time is None else frame.time
            start_s = time_s if start_s is None else start_s
            size_px = size_px or _size_px(stream, frame)
            yield 1000 * float(time_s - start_s), _pixels(converter, frame, size_px)


def frame_at(path: Path, time_ms: float) -> Image.Image:
    """The frame that shows this long after the first one began."""
    with closing(frames_on_request(path, time_ms)) as frames:
        return next(frames)


def frames_on_request(
    path: Path, time_ms: float, max_side_px: float = np.inf
) -> Generator[Image.Image, float, None]:
    """As `frame_at`, and then for each time that is sent. A time soon after needs no seeking."""
    with _opened(path, "video") as (container, stream):
        from av.video.reformatter import VideoReformatter

        first, converter = _first_frame(path, container, stream), VideoReformatter()
        start_s, size_px = first.time or 0, _size_px(stream, first)
        shrink = min(1, max_side_px / max(size_px))
        size_px = max(1, round(shrink * size_px[0])), max(1, round(shrink * size_px[1]))
        shown = upcoming = None
        while True:
            wanted_s = start_s + (time_ms + _ROUNDING_MS) / 1000
            if shown is None or not 0 <= wanted_s - shown.time <= _DECODE_ON_S:
                for back_ms in (*_SEEK_BACK_MS, time_ms):
                    from_s = max(start_s, wanted_s - back_ms / 1000)
                    container.seek(int(from_s / stream.time_base), stream=stream)
                    frames = (each for each in container.decode(stream) if each.time is not None)
                    shown, upcoming = None, next(frames, None)
                    if upcoming is not None and upcoming.time <= wanted_s:
                        break
            while upcoming is not None and upcoming.time <= wanted_s:
                shown, upcoming = upcoming, next(frames, None)
            pixels = _pixels(converter, first if shown is None else shown, size_px)
            time_ms = yield Image.fromarray(pixels).convert("RGB")


def has_sound(path: Path) -> bool:
    with _opened(path, "video") as (container, _):
        return bool(container.streams.audio)


def sound_blocks(path: Path, start_ms: float | None = None) -> Iterator[np.ndarray]:
    """A file's sound at `RATE_HZ`, piece by piece, with one column for mono and two for the rest.

    For a video's track, `start_ms` is the time of the first picture, where the sound then begins.
    """
    with _opened(path, "sound") as (container, stream):
        import av

        channels = min(2, stream.channels)
        resampler = av.AudioResampler("fltp", ("mono", "stereo")[channels - 1], RATE_HZ)
        surplus = None
        for frame in _with_flush(container.decode(stream)):
            if surplus is None and frame is not None:
                early_ms = 0 if start_ms is None else start_ms - 1000 * (frame.time or 0)
                surplus = round(early_ms * RATE_HZ / 1000)
                for done in range(0, -surplus, RATE_HZ):
                    yield np.zeros((min(RATE_HZ, -surplus - done), channels), np.float32)
            for piece in resampler.resample(frame):
                samples = piece.to_ndarray().T
                skipped = min(max(0, surplus or 0), len(samples))
                surplus = (surplus or 0) - skipped
                yield samples[skipped:]


def _with_flush(frames: Iterator[Any]) -> Iterator[Any]:
    yield from frames
    yield None  # It makes the resampler give up its last samples.


@contextmanager
def _opened(path: Path, what: str) -> Iterator[tuple[Any, Any]]:
    """The file and its first stream of "video" or "sound". FFmpeg's errors become one message."""
    import av  # Slow to load, and most studies have no sound or video.

    remedy = f"Convert it: {CONVERT_VIDEO}" if what == "video" else "Save it as a WAV file."
    try:
        # A playlist could name an address, and only this file is to be read.
        with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}) as container:
            streams = container.streams.video if what == "video" else container.streams.audio
            cover = av.stream.Disposition.attached_pic
            usable = [each for each in streams if not each.disposition & cover]
            if not usable:
                raise InputError(f"{path} holds no {what}. Name another file.")
            if usable[0].codec_context is None:
                raise InputError(f"{path} has a codec that cannot be decoded. {remedy}")
            yield container, usable[0]
    except av.FFmpegError as error:
        raise InputError(f"{path} cannot be played ({error.strerror}). {remedy}") from None


def _first_frame(path: Path, container: Any, stream: Any) -> Any:
    for frame in container.decode(stream):
        return frame
    raise InputError(f"{path} has no frame that can be played. Export it again.")


def _size_px(stream: Any, frame: Any) -> tuple[int, int]:
    width_px = round(frame.width * (stream.sample_aspect_ratio or 1))
    return (frame.height, width_px) if _quarter_turns(frame) % 2 else (width_px, frame.height)


def _quarter_turns(frame: Any) -> int:
    """A phone stores an upright film on its side, and says how to turn it."""
    return round(frame.rotation / 90) % 4


def _pixels(converter: Any, frame: Any, size_px: tuple[int, int]) -> np.ndarray:
    turns = _quarter_turns(frame)
    width_px, height_px = size_px[::-1] if turns % 2 else size_px
    converted = converter.reformat(frame, width_px, height_px, "rgba", threads=1)
    return np.ascontiguousarray(np.rot90(converted.to_ndarray(), turns))
