"""One trial to replay and to correct, and the heat maps of one stimulus."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

import analysis
import study
from study import Browser, Motion, Scene
from study.viewer.overview import TRIAL_KEY, columns_of

MAX_GROUPS = 24
_MAP_CELLS = 160
"""Along the longer side."""
_BOX = ["x_px", "y_px", "width_px", "height_px"]
_TIMED = ["phase", "eye", "start_ms", "duration_ms"]
_OF_LINES = ["start_ms", "duration_ms", "line", "line_y_px", "is_stray", "line_doubtful"]


class TrialRequest(BaseModel):
    """One trial."""

    participant: str
    task: str
    trial: int = Field(ge=0, lt=2**31)


class Shift(TrialRequest):
    """The arguments of `study.shift_gaze`."""

    shift_px: tuple[float, float]


class LineRequest(TrialRequest):
    """The arguments of `study.correct_line`."""

    fixation_ms: float
    line: int | None = None


class Group(BaseModel):
    """Some trials that are shown together."""

    label: str = ""
    trials: list[TrialRequest] = Field(min_length=1)

    @property
    def keys(self) -> pd.DataFrame:
        return pd.DataFrame(key.model_dump() for key in self.trials)


class GroupsRequest(BaseModel):
    """The trials of one stimulus, or with None of any, in one step or else the first."""

    stimulus: str | None = None
    step: str | None = None
    groups: list[Group] = Field(min_length=1, max_length=MAX_GROUPS)


def trial(browser: Browser, key: TrialRequest) -> dict[str, Any]:
    """All that was recorded. Each column of the samples is little-endian float32."""
    data = browser.select(Group(trials=[key]).keys)
    samples = data.trial_samples(key.participant, key.task, key.trial)
    samples = pd.DataFrame({"phase": [], "time_ms": []}) if samples is None else samples
    numbers = samples.filter(regex="^(time_ms$|left_|right_)").dropna(axis="columns", how="all")
    starts = np.diff(pd.factorize(samples["phase"])[0], prepend=-2) != 0
    scenes = browser.scenes(data)
    measured = pd.concat(scene.fixations for scene in scenes)
    return {
        "scenes": [_described(browser, data, scene) for scene in scenes],
        "eye": next(iter(measured["eye"].dropna()), None),
        "shift_px": data.trials[["shift_x_px", "shift_y_px"]].fillna(0).iloc[0].tolist(),
        "samples": {name: column.to_numpy("<f4").tobytes() for name, column in numbers.items()},
        "phases": columns_of(samples.loc[starts, ["phase", "time_ms"]]),
        "lines": columns_of(measured.filter(_OF_LINES)) if "line" in measured else {},
        "fixations": columns_of(data.fixations.filter([*_TIMED, *_BOX, "corrected_line"])),
        "saccades": columns_of(data.saccades[_TIMED]),
        "blinks": columns_of(data.blinks[_TIMED]),
        "pursuits": columns_of(data.pursuits[_TIMED]),
        "sounds": browser.sounds(data).to_dict("records"),
        "messages": columns_of(data.messages[["time_ms", "text"]]),
    }


def read_ahead(browser: Browser) -> None:
    """Open some trial, so that the first which the user opens finds everything loaded."""
    # Damaged data must not stop the server. The page reports the fault when it asks for a trial.
    with suppress(Exception):
        for key in browser.outline().trials[TRIAL_KEY][:1].to_dict("records"):
            trial(browser, TrialRequest.model_validate(key))


def shift(browser: Browser, asked: Shift) -> str:
    return study.shift_gaze(browser.home, **asked.model_dump()).describe()


def correct_line(browser: Browser, asked: LineRequest) -> str:
    return study.correct_line(browser, **asked.model_dump()).describe()


def included(browser: Browser, asked: GroupsRequest) -> analysis.Dataset:
    """The groups' trials that are not excluded by now, whatever the page still believes."""
    outline = browser.outline()
    trials = outline.trials[~outline.excluded_by_hand()]
    return browser.select(trials.merge(pd.concat(group.keys for group in asked.groups)))


def scene_in(browser: Browser, data: analysis.Dataset, step: str | None) -> tuple[Scene, list[str]]:
    """The scene of a step, or the first if these trials lack that, and the names of all."""
    scenes = browser.scenes(data)
    steps = list(dict.fromkeys(scene.step for scene in scenes))
    return next((scene for scene in scenes if scene.step == step), scenes[0]), steps


def heat_maps(browser: Browser, asked: GroupsRequest) -> dict[str, Any]:
    """Each group's share of its fixation time in each cell of the view, as float32."""
    data = included(browser, asked)
    scene, steps = scene_in(browser, data, asked.step)
    left, top, width_px, height_px = view = scene.frame_px
    columns, rows = (max(1, round(_MAP_CELLS * side / max(view[2:]))) for side in view[2:])
    maps = []
    for group in asked.groups:
        own = scene.fixations.merge(group.keys, on=TRIAL_KEY)
        x, y = (own["x_px"] - left) / width_px, (own["y_px"] - top) / height_px
        is_inside = x.between(0, 1) & y.between(0, 1)
        weights = own["duration_ms"].fillna(1)
        share = analysis.features.gaze_map(x, y, weights, (columns, rows), blur=0.025)
        maps.append(
            {
                "trials": len(data.trials[TRIAL_KEY].merge(group.keys)),
                "fixations": (is_inside & ~own["is_pursuit"]).sum(),
                "share": (share * bool(is_inside.any())).astype("<f4").tobytes(),
            }
        )
    described = _described(browser, data, scene) | {"view": view}
    return {"scene": described, "steps": steps, "size": (columns, rows), "maps": maps}


def _described(browser: Browser, data: analysis.Dataset, scene: Scene) -> dict[str, Any]:
    videos = set(data.images.dropna(subset="video_file")["image"])
    placements = [
        {"image": image, "rect": box, "has_file": browser.has_file(image)}
        | {"is_video": image in videos}
        for image, box in zip(scene.items["image"], scene.items[_BOX].values.tolist(), strict=True)
    ]
    return {
        "step": scene.step,
        "phase": scene.phase,
        "n_lines": scene.n_lines,
        "view": scene.screen_px,
        "screen_is_known": not np.isnan(data.resolutions_px()).any(),
        "placements": placements,
        "areas": scene.areas,
        "motion": scene.motion and _described_motion(scene.motion),
    }


def _described_motion(motion: Motion) -> dict[str, Any]:
    """If anything ``roams``, the page does not zoom in on its first place."""
    roams = any(flips[["right_px", "down_px"]].any(axis=None) for flips in motion.flips)
    roams |= any(area.time_ms is not None for area in motion.areas[-1])
    return motion._asdict() | {"flips": list(map(columns_of, motion.flips)), "roams": roams}
