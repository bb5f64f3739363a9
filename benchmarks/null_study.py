"""A simulated study in which gaze has nothing to do with ratings, areas, expertise or repetition.

It has everything that can pass for such an effect:

- Participants, images and attributes each have their own pace, spread of gaze, pupil response and
  ratings. Attributes carry half of the images' variance, and the effect varies between people.
- Each image draws gaze to two spots. Its area is drawn like them, near the centre, but on its own.
- The trial's end cuts the last fixation, and the first lies at the centre.
- Fixations lengthen and answers speed up along a curve over the session.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from analysis.dataset.tables import Dataset, DatasetInfo
from stimuli_tools.geometry import GAZE3P_SCREEN

BLOCKS, IMAGES, ATTRIBUTES = 2, 48, 12
VIEWING_MS, SACCADE_MS, MOST_FIXATIONS = 3000, 40, 30
SIZE_PX, CORNER_PX = np.array([1200, 900]), np.array([360, 90])
KEY = ["participant", "task", "trial"]


def null_study(rng, folder, participants=24, effect=0.0):
    """With `effect` at 1, every relation that the report tests is there, as a positive control."""
    who = np.repeat(np.arange(participants), IMAGES)
    order = rng.permuted(np.tile(np.arange(IMAGES), (participants, 1)), axis=1).ravel()
    what = order + IMAGES * (who % BLOCKS)
    kind = order % ATTRIBUTES + ATTRIBUTES * (who % BLOCKS)
    number = np.tile(np.arange(1, IMAGES + 1), participants)

    def by(codes, sd):
        return rng.normal(0, sd, codes.max() + 1)[codes]

    def varying(of_people, of_images, of_trials):
        images = (by(what, of_images) + by(kind, of_images)) / np.sqrt(2)
        return by(who, of_people) + images + rng.normal(0, of_trials, len(who))

    is_expert = rng.permutation(participants) < participants // 4
    rating = np.clip(np.round(4 + varying(0.7, 1.3, 1)), 1, 7)
    trials = pd.DataFrame({"participant": [f"p{n:03}" for n in who], "task": "free_viewing"})
    trials = trials.assign(trial=number, kind="main", stimulus=[f"i{n:03}" for n in what])
    trials = trials.assign(target_image=trials["stimulus"], attribute=[f"a{n}" for n in kind])
    repeats = trials.groupby(["participant", "attribute"]).cumcount().to_numpy()
    settling = np.exp(-number / 10)
    trials = trials.assign(
        is_private=kind % 2 == 0,
        rating=rating,
        rating_rt_ms=1200
        * np.exp(varying(0.2, 0.1, 0.2) + 0.6 * settling - 0.2 * effect * repeats),
        stimulus_duration_ms=VIEWING_MS,
    )
    concern = (4 - rating) / 3
    pace = varying(0.1, 0.07, 0.08) - 0.15 * settling + by(who, 0.02) * concern
    pace += effect * (0.2 * concern - 0.3 * is_expert[who])
    spots_px = rng.normal(SIZE_PX / 2, 200, (BLOCKS * IMAGES, 3, 2))
    pull = effect * (0.3 + 0.25 * concern)
    fixations = _fixations(rng, trials, pace, varying(0.2, 0.2, 0.1), spots_px[what], pull, effect)

    images = trials.drop_duplicates("stimulus").sort_values("stimulus")
    images = images[["stimulus", "attribute", "is_private"]].rename(columns={"stimulus": "image"})
    size = {"width_px": SIZE_PX[0], "height_px": SIZE_PX[1]}
    sides_px = rng.uniform(200, 400, len(images))
    areas = images[["image", "is_private"]].assign(
        aoi="object", shape="rectangle", category="object"
    )
    areas[["x_px", "y_px"]] = spots_px[:, 2] - sides_px[:, None] / 2
    people = trials[["participant"]].drop_duplicates()
    tables = {
        "participants": people.assign(
            source="mock", expert=is_expert, block=np.arange(participants) % BLOCKS + 1
        ),
        "trials": trials,
        "images": images.assign(**size),
        "image_attributes": images[["image", "attribute"]],
        "placements": images[["image"]].assign(
            stimulus=images["image"], is_target=True, x_px=CORNER_PX[0], y_px=CORNER_PX[1], **size
        ),
        "aois": areas.assign(width_px=sides_px, height_px=sides_px),
        "fixations": fixations,
    }
    files = _pupil(rng, trials, varying(2, 2, 2) + 6 * effect * concern, folder) if folder else {}
    return Dataset.from_tables(DatasetInfo(simulated=True, screen=GAZE3P_SCREEN), tables, files)


def with_alike_areas(data, rng, side_px=300):
    """Give each image two more areas, like its first. All have one size; none is private."""
    first = data.aois
    centres_px = first[["x_px", "y_px"]].to_numpy() + first[["width_px"]].to_numpy() / 2
    centres_px = np.vstack([centres_px, rng.normal(SIZE_PX / 2, 200, (2 * len(first), 2))])
    names = np.repeat(["object", "second", "third"], len(first))
    areas = pd.concat([first] * 3, ignore_index=True).assign(aoi=names, category=names)
    areas[["x_px", "y_px"]] = centres_px - side_px / 2
    areas.loc[:, ["width_px", "height_px", "is_private"]] = side_px, side_px, False
    return replace(data, aois=areas)


def _fixations(rng, trials, pace, spread, spots_px, pull, effect):
    shape = len(trials), MOST_FIXATIONS
    spot = np.where(rng.random(shape) < pull[:, None], 2, rng.integers(2, size=shape))
    place_px = np.take_along_axis(spots_px, spot[..., None], axis=1)
    place_px = place_px + 110 * np.exp(spread)[:, None, None] * rng.normal(size=(*shape, 2))
    place_px[:, 0] = rng.normal(SIZE_PX / 2, 15, (len(trials), 2))
    whole_ms = 250 * rng.lognormal(pace[:, None] + 0.3 * effect * (spot == 2), 0.35, shape)
    start_ms = (whole_ms + SACCADE_MS).cumsum(axis=1) - whole_ms - SACCADE_MS
    x_px, y_px = (place_px + CORNER_PX).reshape(-1, 2).T
    table = trials.loc[trials.index.repeat(MOST_FIXATIONS), KEY].assign(
        phase="stimulus",
        eye="left",
        start_ms=start_ms.ravel(),
        duration_ms=np.minimum(whole_ms, VIEWING_MS - start_ms).ravel(),
        clipped=(start_ms + whole_ms > VIEWING_MS).ravel(),
        x_px=x_px,
        y_px=y_px,
    )
    return table[table["duration_ms"] > 0]


def _pupil(rng, trials, response_percent, folder):
    time_ms = np.arange(-200, VIEWING_MS, 50.0)
    drift = rng.normal(0, 0.3, (len(trials), len(time_ms))).cumsum(axis=1)
    size = 1000 + 10 * (response_percent[:, None] * (time_ms / 1500).clip(0, 1) + drift)
    samples = trials.loc[trials.index.repeat(len(time_ms)), KEY].assign(
        phase=np.tile(np.where(time_ms < 0, "fixation", "stimulus"), len(trials)),
        time_ms=np.tile(time_ms, len(trials)),
        left_pupil=size.ravel(),
    )
    files = {name: folder / f"{name}.parquet" for name in trials["participant"].unique()}
    for name, rows in samples.groupby("participant"):
        rows.to_parquet(files[name], index=False)
    return files
