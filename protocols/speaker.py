"""Playing sounds at given times, and knowing when they began.

One output stream stays open for the whole session. Its callback knows when each buffer will be
heard, and starts a sound at the sample that falls on the wanted time.
"""

import math
import statistics
import sys
import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from protocols.clock import Clock
from stimuli_tools.common.errors import GazelabError, require
from stimuli_tools.common.settings import Settings
from stimuli_tools.sound import RAMP_MS, RATE_HZ, Sound, tone

SAMPLES_PER_MS = RATE_HZ / 1000
_BLOCK_SAMPLES = RATE_HZ // 4
_LOADED_BLOCKS = 120
"""Half a minute is in memory. The frame loop reads the rest of a longer sound as it plays."""
_MARGIN_MS = 10
_RECENT_CALLBACKS = 15
_GAP_MS = 10
"""If the device's clock jumps by this much, it has run dry, whether it says so or not."""
_SILENT_MS = 1000
"""A device that asks for nothing for this long is gone."""
_WARM_UP_MS, _START_TIMEOUT_MS = 300, 5000


class SoundError(GazelabError):
    """The sound device cannot be opened, or has stopped."""


class SoundSettings(Settings):
    """The loudspeakers or headphones. Only a study that has a sound opens them."""

    device: str | None = Field(None, min_length=1, examples=["Speakers (Realtek"])
    """Part of the device's name. Without it, the system's default. `gazelab check` names it."""
    latency_ms: float = Field(0.0, ge=-200, le=500)
    """How much later than recorded you measured a sound to begin, with this at 0. Sounds then start
    that much sooner, and their recorded onsets are true."""
    buffer_ms: float = Field(60.0, ge=3, le=500)
    """How far ahead the device is fed. Raise it if trials are marked with sound_underrun."""
    muted: bool = False
    """For a pilot on a computer without a device: open none. A real session refuses this."""


@dataclass(frozen=True, eq=False)
class Audio:
    """A sound that is ready to be played: a tone, a prepared WAV file, or samples."""

    sound: Sound
    duration_ms: float
    source: Path | np.ndarray | None = None
    is_track: bool = False
    """It belongs to a video."""

    @property
    def delay_ms(self) -> float:
        return 1000 * self.sound.delay_s

    def blocks(self) -> Iterator[np.ndarray]:
        sound = self.sound
        if isinstance(self.source, Path):
            import soundfile

            with self.source.open("rb") as file:
                for block in soundfile.blocks(
                    file, _BLOCK_SAMPLES, dtype="float32", always_2d=True
                ):
                    yield sound.volume * block
        elif self.source is None:
            yield sound.volume * tone(sound.tone_hz or 0, sound.seconds or 0)
        else:
            yield sound.volume * self.source


class Voice:
    """One playing of a sound. Times are on the session's clock, and tell when it is heard."""

    def __init__(self, audio: Audio) -> None:
        self.audio = audio
        self.start_ms = self.stop_ms = math.inf
        """When it is to begin, and to be cut off."""
        self.onset_ms: float | None = None
        """When it did begin. It is known from the moment that its first sample is handed over."""
        self.slip_ms = 0.0
        """How far it has fallen behind since, as the device's clock drifts or it runs dry."""
        self.underrun = self.is_over = False
        self._ready: deque[np.ndarray] = deque()
        self._unread: Iterator[np.ndarray] | None = None

    def load(self) -> None:
        self._unread = self.audio.blocks()
        self.top_up()

    def top_up(self) -> None:
        while self._unread is not None and len(self._ready) < _LOADED_BLOCKS:
            block = next(self._unread, None)
            if block is None:
                self._unread = None
            else:
                self._ready.append(block)

    def mix_into(self, out: np.ndarray, heard_ms: float) -> None:
        """Add its share of a buffer whose first sample will be heard at `heard_ms`."""
        place = 0
        if self.onset_ms is None:
            if self.stop_ms <= max(self.start_ms, heard_ms):
                self.is_over = self.stop_ms <= heard_ms
                return
            place = max(0, round((self.start_ms - heard_ms) * SAMPLES_PER_MS))
            if place >= len(out):
                return
            self.onset_ms = heard_ms + place / SAMPLES_PER_MS
        end_ms = heard_ms + len(out) / SAMPLES_PER_MS
        is_all_read = self._unread is None
        while place < len(out) and self._ready:
            block = self._ready.popleft()
            piece, rest = block[: len(out) - place], block[len(out) - place :]
            if len(rest):
                self._ready.appendleft(rest)
            if self.stop_ms - RAMP_MS < end_ms:
                times_ms = heard_ms + (place + np.arange(len(piece))) / SAMPLES_PER_MS
                piece = piece * np.clip((self.stop_ms - times_ms) / RAMP_MS, 0, 1)[:, np.newaxis]
            out[place : place + len(piece)] += piece
            place += len(piece)
        if place < len(out) and not is_all_read:
            self.underrun = True
            self.slip_ms += (len(out) - place) / SAMPLES_PER_MS
        self.is_over = self.stop_ms <= end_ms or (is_all_read and not self._ready)


class Speaker:
    """The default is silent and always on time, as a simulation needs."""

    lead_ms = 0.0
    """How long before its onset a sound must be asked for."""
    description = ""
    """The device and its latency in words, once it is open."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._chime: Voice | None = None

    def get_ready(self) -> None:
        """Raise `SoundError` unless a sound would be heard. It may be slow."""

    def load(self, audio: Audio) -> Voice:
        """Do the slow work, so that `play` need not."""
        return Voice(audio)

    def play(self, voice: Voice, at_ms: float) -> None:
        """Start it then, or as soon after as can be. Until it has begun, this can move it."""
        voice.start_ms = voice.onset_ms = at_ms

    def chime(self, audio: Audio) -> None:
        """Play a sound whose timing does not matter, in place of the last such."""
        self.stop_chime()
        self.get_ready()
        self._chime = self.load(audio)
        self.play(self._chime, self._clock.now_ms() + audio.delay_ms)

    def stop_chime(self) -> None:
        if self._chime:
            self.stop(self._chime)

    def stop(self, voice: Voice, at_ms: float = -math.inf) -> None:
        """Fade it out by then, or as soon after as can be."""
        voice.stop_ms = min(voice.stop_ms, max(at_ms, self._clock.now_ms()))

    def poll(self) -> None:
        """Read ahead, and raise `SoundError` if the device has stopped. This never waits."""

    def close(self) -> None:
        pass


class DeviceSpeaker(Speaker):
    """A sound card. `get_ready` opens it, at first and after a failure."""

    def __init__(self, settings: SoundSettings, clock: Clock) -> None:
        super().__init__(clock)
        self.name = ""
        self._settings = settings
        self._stream: Any = None
        self._was_tried = False
        self._lock = threading.Lock()
        self._voices: list[Voice] = []
        self._timing = _StreamTiming()

    @property
    def lead_ms(self) -> float:  # type: ignore[override]
        with self._lock:
            return max(0, self._timing.ahead_ms + self._settings.latency_ms) + _MARGIN_MS

    def get_ready(self) -> None:
        if self._is_running:
            return
        self.close()
        self._timing = _StreamTiming()
        is_retry, self._was_tried = self._was_tried, True
        self._stream, self.name = _open_stream(self._settings, self._fill, is_retry)
        opened_ms = self._clock.now_ms()
        while self._timing.fed_ms < _WARM_UP_MS + self._settings.buffer_ms:
            if self._clock.now_ms() - opened_ms > _START_TIMEOUT_MS:
                self.close()
                raise SoundError(
                    f"The sound device {self.name} opens, but plays nothing. {_REMEDY}"
                )
            self._clock.sleep(10)
        measured_ms = self._settings.latency_ms
        self.description = (
            f"{self.name}, whose driver has a latency of {self._timing.ahead_ms:.0f} ms"
        )
        if measured_ms:
            self.description += f", and {measured_ms:g} ms more by the lab's measurement"

    def load(self, audio: Audio) -> Voice:
        voice = Voice(audio)
        voice.load()
        return voice

    def play(self, voice: Voice, at_ms: float) -> None:
        with self._lock:
            voice.start_ms = at_ms
            if voice not in self._voices and not voice.is_over:
                self._voices.append(voice)

    def stop(self, voice: Voice, at_ms: float = -math.inf) -> None:
        with self._lock:
            if self._clock.now_ms() > self._timing.next_ms + _GAP_MS and not voice.is_over:
                voice.underrun = True  # The device has stalled, and `poll` may not notice in time.
            soonest_ms = self._timing.next_ms + self._settings.latency_ms
            fade_ms = 0 if voice.onset_ms is None else RAMP_MS
            voice.stop_ms = min(voice.stop_ms, max(at_ms, soonest_ms + fade_ms))

    def poll(self) -> None:
        voices = self._voices
        for voice in voices:
            voice.top_up()
        if voices and self._clock.now_ms() - self._timing.called_ms > _SILENT_MS:
            self.close()
            raise SoundError(f"The sound device {self.name} has stopped. Check its cable.")

    def close(self) -> None:
        stream, self._stream = self._stream, None
        if stream is not None:
            stream.close(ignore_errors=True)
        self._voices = []

    @property
    def _is_running(self) -> bool:
        is_called = self._clock.now_ms() - self._timing.called_ms < _SILENT_MS
        return self._stream is not None and is_called and self._stream.active

    def _fill(self, out: np.ndarray, count: int, times: Any, status: Any) -> None:
        """PortAudio calls this on a thread of its own."""
        now_ms = self._clock.now_ms()
        out.fill(0)
        ahead_ms = 1000 * (times.outputBufferDacTime - times.currentTime)
        if not times.outputBufferDacTime:  # Some drivers tell no times.
            ahead_ms = self._settings.buffer_ms
        with self._lock:
            heard_ms, slip_ms = self._timing.advance(
                now_ms, ahead_ms, count, status.output_underflow
            )
            ran_dry = status.output_underflow or abs(slip_ms) > _GAP_MS
            for voice in self._voices:
                if voice.onset_ms is not None:
                    voice.underrun |= ran_dry
                    voice.slip_ms += slip_ms
                if not voice.is_over:
                    voice.mix_into(out, heard_ms + self._settings.latency_ms)
            # A sound that is wholly handed over can still be torn, until it has been heard.
            self._voices = [each for each in self._voices if not _has_finished(each, now_ms)]
        np.clip(out, -1, 1, out=out)


class _StreamTiming:
    """When the stream's next sample will be heard. Each callback's own estimate jitters."""

    def __init__(self) -> None:
        self.called_ms = -math.inf
        self.fed_ms = 0.0
        """How much sound the device has been given."""
        self._origin_ms = 0.0
        self._origins_ms: deque[float] = deque(maxlen=_RECENT_CALLBACKS)
        self._aheads_ms: deque[float] = deque(maxlen=_RECENT_CALLBACKS)

    @property
    def next_ms(self) -> float:
        return self._origin_ms + self.fed_ms

    @property
    def ahead_ms(self) -> float:
        """How far into the future the device has lately been fed, at most."""
        return max(self._aheads_ms, default=0.0)

    def advance(
        self, now_ms: float, ahead_ms: float, count: int, has_run_dry: bool
    ) -> tuple[float, float]:
        """When a new buffer will be heard, and how much later that is than was expected."""
        if has_run_dry:
            self._origins_ms.clear()
        self._origins_ms.append(now_ms + ahead_ms - self.fed_ms)
        expected_ms, self._origin_ms = self.next_ms, statistics.median(self._origins_ms)
        heard_ms, self.called_ms = self.next_ms, now_ms
        self.fed_ms += count / SAMPLES_PER_MS
        self._aheads_ms.append(self.next_ms - now_ms)
        return heard_ms, heard_ms - expected_ms


_REMEDY = "Connect the loudspeakers or headphones, and check sound.device in rig.toml."


def _has_finished(voice: Voice, now_ms: float) -> bool:
    if voice.onset_ms is None:
        return voice.is_over
    end_ms = min(voice.stop_ms, voice.onset_ms + voice.slip_ms + voice.audio.duration_ms)
    return voice.is_over and now_ms > end_ms


def _open_stream(settings: SoundSettings, callback: Any, is_retry: bool) -> tuple[Any, str]:
    """A running stream, and its device's name."""
    require("sounddevice", "A study with sound")
    try:
        import sounddevice
    except OSError as error:
        raise SoundError(
            f"No sound can be played ({error}). On Linux, install libportaudio2."
        ) from None
    try:
        if is_retry:  # PortAudio lists the devices only as it starts.
            sounddevice._terminate()
            sounddevice._initialize()
        device, is_wasapi = _choose_device(sounddevice, settings.device)
        stream = sounddevice.OutputStream(
            RATE_HZ,
            device=device["index"],
            channels=2,
            dtype="float32",
            latency=settings.buffer_ms / 1000,
            callback=callback,
            extra_settings=sounddevice.WasapiSettings(auto_convert=True) if is_wasapi else None,
        )
        stream.start()
    except sounddevice.PortAudioError as error:
        raise SoundError(
            f"The sound device cannot be opened ({error.args[0]}). {_REMEDY}"
        ) from None
    return stream, device["name"]


def _choose_device(sounddevice: Any, wanted: str | None) -> tuple[dict[str, Any], bool]:
    """On Windows it comes from WASAPI, since PortAudio's default there keeps time poorly."""
    devices = [each for each in sounddevice.query_devices() if each["max_output_channels"] >= 2]
    default, is_wasapi = sounddevice.default.device[1], False
    for api in sounddevice.query_hostapis() if sys.platform == "win32" else ():
        if "WASAPI" in api["name"] and api["default_output_device"] >= 0:
            devices = [each for each in devices if each["index"] in api["devices"]]
            default, is_wasapi = api["default_output_device"], True
    if wanted is None:
        found = [each for each in devices if each["index"] == default]
    else:
        found = [each for each in devices if wanted.casefold() in each["name"].casefold()]
        found = [each for each in found if wanted.casefold() == each["name"].casefold()] or found
    if len(found) == 1:
        return found[0], is_wasapi
    if not devices:
        raise SoundError(
            f"The study has sound, and this computer has no sound device. {_REMEDY} To pilot "
            "without one, write muted = true under [sound] there."
        )
    fault = f"'{wanted}' fits {len(found)} devices" if wanted else "the system has no default"
    raise SoundError(
        f"rig.toml: for sound.device, {fault}. Name one of: "
        f"{', '.join(each['name'] for each in devices)}."
    )
