"""Whether a study needs a sound device, opening it, and what `gazelab check` says of it."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import pairwise

from protocols.clock import RealClock
from protocols.planning.planner import Planner
from protocols.speaker import Audio, DeviceSpeaker, SoundError, Speaker
from protocols.steps.base import Presented, Step
from protocols.steps.show import Show
from stimuli_tools.catalogue import Picture
from stimuli_tools.common.errors import InputError, warn
from stimuli_tools.placing import find_picture
from stimuli_tools.sound import Sound
from study.folder import Study

_TEST_SOUND = Audio(Sound(tone_hz=440, seconds=1, volume=0.5), 1000)
_MUTED = "rig.toml has muted = true under [sound]"


def has_sound(study: Study, steps: Iterable[Step], pictures: Mapping[str, Picture]) -> bool:
    look = study.settings.appearance
    if look.calibration_sound or look.attention_sound:
        return True
    return any(_has_sound(step, pictures) for step in steps)


def lists_have_sound(study: Study, planner: Planner) -> bool:
    steps = (step for row in planner.rows for step in (*row.steps, *row.other_steps))
    return has_sound(study, steps, planner.catalogue.pictures)


def open_speaker(study: Study, clock: RealClock, *, is_needed: bool, is_real: bool) -> Speaker:
    """Where no sound is expected, the device is opened only if a task in Python does play one."""
    settings = study.rig.sound
    if settings.muted and not is_real:
        if is_needed:
            warn(f"This pilot is silent, as {_MUTED}.")
        return Speaker(clock)
    if settings.muted and is_needed:
        raise InputError(f"The study has sound, but {_MUTED}. Take that out.")
    speaker = DeviceSpeaker(settings, clock if clock.speed == 1 else RealClock())
    if is_needed:
        speaker.get_ready()
    if clock.speed == 1:
        return speaker
    speaker.close()  # No sound can keep up with a hurried clock.
    return Speaker(clock)


def check_sound(study: Study, planner: Planner | None, *, is_real: bool, play: bool) -> str:
    """Open the device, and name it with its latency."""
    settings, clock = study.rig.sound, RealClock()
    if settings.muted and not is_real:
        return f"{_MUTED}, which will do for a pilot"
    with closing(open_speaker(study, clock, is_needed=True, is_real=is_real)) as speaker:
        if play:
            voice = speaker.load(_TEST_SOUND)
            speaker.play(voice, clock.now_ms() + speaker.lead_ms)
            while clock.now_ms() < voice.start_ms + _TEST_SOUND.duration_ms + speaker.lead_ms:
                clock.sleep(20)
                speaker.poll()
            if voice.underrun:
                raise SoundError(
                    "The test tone had a gap. Close other programs, or raise sound.buffer_ms in "
                    "rig.toml."
                )
        findings = [speaker.description, *_too_brief(planner, speaker.lead_ms)]
    if not settings.latency_ms:
        findings.append("No latency_ms has been measured for it")
    findings.append("A tone of one second was played" if play else "--play-sound plays a tone")
    return ". ".join(findings)


def _has_sound(step: Step, pictures: Mapping[str, Picture]) -> bool:
    if isinstance(step, Presented) and step.sound:
        return True
    items = step.all_items if isinstance(step, Show) and step.is_animated else ()
    clips = (
        find_picture(pictures, each.file).clip for each in items if each.video and not each.mute
    )
    return any(clip and clip.sound_file for clip in clips)


def _too_brief(planner: Planner | None, lead_ms: float) -> list[str]:
    """A sound is asked for during the step before it, which must leave time for that."""
    for row in planner.rows if planner else ():
        for before, step in pairwise(row.steps):
            sound, seconds = getattr(step, "sound", None), getattr(before, "seconds", None)
            if sound and seconds and 1000 * (seconds + sound.delay_s) < lead_ms:
                return [
                    f"Note that in {row.origin}, the step before a sound will last longer than "
                    f"its {1000 * seconds:g} ms. Lower sound.buffer_ms in rig.toml"
                ]
    return []
