"""Simulated studies in which gaze has nothing to do with the conditions, areas or repetition.

Every one has what can pass for such an effect in any study:

- Participants, images and attributes each have their own pace, spread of gaze, pupil response and
  ratings. Attributes carry half of the images' variance, and the effect varies between people.
- Each image draws gaze to two spots. Its area is drawn like them, near the centre, but on its own.
- The first fixation lies at the centre. The onset cuts it, as the trial's end cuts the last.

`DESIGNS` says who sees what, and `NUISANCES` what else may go with the conditions.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from analysis.dataset.tables import Dataset, DatasetInfo
from stimuli_tools.geometry import GAZE3P_SCREEN

DESIGNS = {
    "gaze3p": "two blocks of people rate their own images, which come in attributes",
    "latin": "everybody sees each item once, in the condition that a Latin square gives",
    "repeated": "the displays are alike, and a quarter of them are of the second condition",
    "blocked": "the displays are alike, and half of the people have the second condition first",
    "graded": "the displays are alike, and the condition is a number with three values",
    "items": "everybody sees all images, of which each belongs to one condition",
    "groups": "everybody sees all images, and a quarter of the people are in the second condition",
}
NUISANCES = {
    "time": "fixations lengthen by 15% along exp(-trial / 10), while ratings settle by one step "
    "or, where no template shuffles them, the second condition's images come earlier",
    "length": "trials last about 1.0 s in one condition and 1.5 s in the other",
    "loss": "blinks take 2% of the time in one condition and 10% in the other",
    "light": "one condition's images are 0.15 brighter, and the pupil follows luminance",
    "position": "one condition's images lie lower, where the recorded pupil is smaller",
    "unequal": "the experts, or the smaller group, vary twice as much",
    "skew": "people's pace is log-normal with a long tail, and one lies far off",
    "version": "a second version of the design, which most of the smaller group had, slows gaze",
}
ALIKE = ("repeated", "blocked", "graded")
IMAGES, ATTRIBUTES = 32, 8
LOWER_PX, PUPIL_PER_PX = 180, -0.053 / 540
"""In the Aarhus recordings, the pupil changes by 5.3% over half of the screen's height."""
VIEWING_MS, SACCADE_MS, BLINK_MS, MOST_FIXATIONS = 3000, 40, 200, 30
SIZE_PX, CORNER_PX = np.array([1200, 900]), np.array([360, 0])
KEY = ["participant", "task", "trial"]


def null_study(rng, folder, design="gaze3p", nuisances=(), participants=24, effect=0.0):
    """With `effect` at 1, every relation that the report tests is there, as a positive control."""
    is_gaze3p, has = design == "gaze3p", dict.fromkeys(NUISANCES, 0) | dict.fromkeys(nuisances, 1)
    blocks = 2 if is_gaze3p else 1
    who, number = np.indices((participants, IMAGES)).reshape(2, -1) + np.array([[0], [1]])
    is_expert = rng.permutation(participants) < participants // 4
    # A drift matters only if the second condition tends to come at another time.
    person, image = np.indices((participants, IMAGES))
    second = {
        "latin": (image + person) % 2,
        "repeated": image % 4 == 0,
        "graded": image % 3 / 2,
    }.get(design, image % 2)
    early = {"items": 0.4 * has["time"], "blocked": 2 - 4 * (person % 2)}.get(design, 0)
    order = np.argsort(rng.random(second.shape) - early * second, axis=1).ravel()
    what = order + IMAGES * (who % blocks)
    kind = order % ATTRIBUTES + ATTRIBUTES * (who % blocks) if is_gaze3p else what

    def by(codes, sd):
        return rng.normal(0, sd, codes.max() + 1)[codes]

    def varying(of_people, of_images, of_trials):
        people = rng.normal(size=participants)
        if has["skew"]:
            people = (np.exp(0.5 * people) - 1) / 0.6 + 4 * (np.arange(participants) == 0)
        # Scaling a skewed spread would move the smaller group's median.
        people += has["unequal"] * is_expert * rng.normal(0, np.sqrt(3), participants)
        images = (by(what, of_images) + by(kind, of_images)) / np.sqrt(2) * (design not in ALIKE)
        return of_people * people[who] + images + rng.normal(0, of_trials, len(who))

    settling = has["time"] * np.exp(-number / 10)
    rating = np.clip(np.round(4 + varying(0.7, 1.3, 1) - settling), 1, 7)
    level = is_expert[who] if design == "groups" else second[who, order]
    concern = (4 - rating) / 3 if is_gaze3p else level - 0.5
    is_second = concern > 0
    # A Latin square changes an item's light or place by showing another image of it.
    has_twins = design == "latin" and (has["light"] or has["position"])
    shown = 2 * what + is_second if has_twins else what
    version = 1 + has["version"] * (rng.random(participants) < 0.3 + 0.5 * is_expert)
    trials = pd.DataFrame({"participant": [f"p{n:03}" for n in who], "task": "free_viewing"})
    trials = trials.assign(trial=number, kind="main", stimulus=[f"i{n:03}" for n in shown])
    trials = trials.assign(design_version=version[who], stimulus_duration_ms=float(VIEWING_MS))
    if has["length"]:
        trials["stimulus_duration_ms"] = (1000 + 500 * is_second) * rng.lognormal(0, 0.1, len(who))
    pace_of_answer = varying(0.2, 0.1, 0.2) + 0.6 * settling
    if is_gaze3p:
        trials = trials.assign(target_image=trials["stimulus"], attribute=[f"a{n}" for n in kind])
        repeats = trials.groupby(["participant", "attribute"]).cumcount().to_numpy()
        rating_rt_ms = 1200 * np.exp(pace_of_answer - 0.2 * effect * repeats)
        trials = trials.assign(is_private=kind % 2 == 0, rating=rating, rating_rt_ms=rating_rt_ms)
    else:
        trials["item"] = [f"i{n:03}" for n in what]
        trials["condition"] = 3 + 4 * level if design == "graded" else np.where(is_second, "b", "a")
        pace_of_answer += (by(who, 0.05) + 0.2 * effect) * concern
        trials["response_rt_ms"] = 600 * np.exp(pace_of_answer)
    pace = varying(0.1, 0.07, 0.08) - 0.15 * settling + by(who, 0.02) * concern
    pace += 0.2 * (version[who] - 1) + effect * (0.2 * concern - 0.3 * is_gaze3p * is_expert[who])
    spots_px = rng.normal(SIZE_PX / 2, 200, (blocks * IMAGES, 3, 2))
    pull = effect * (0.3 + 0.25 * concern)
    loss = 0.02 + 0.08 * has["loss"] * is_second
    spread = varying(0.2, 0.2, 0.1)
    is_mostly_second = (np.bincount(shown, is_second) / np.bincount(shown)).round()
    corners_px = CORNER_PX + np.outer(has["position"] * is_mostly_second, [0, LOWER_PX])
    events = _events(rng, trials, pace, spread, spots_px[what], pull, loss, effect)
    events["fixations"][["x_px", "y_px"]] += corners_px[shown][events["fixations"].index]
    blinked_ms = events["blinks"].groupby(level=0)["duration_ms"].sum().reindex(trials.index)
    trials["data_loss"] = blinked_ms.fillna(0) / trials["stimulus_duration_ms"]

    luminance = 0.3 + 0.15 * has["light"] * is_mostly_second
    luminance += rng.normal(0, 0.06, len(luminance)) * (has["light"] or design not in ALIKE)
    images = trials.groupby("stimulus").first().filter(["attribute", "is_private"])
    images = images.assign(luminance=luminance).reset_index(names="image")
    item_of_image = np.arange(len(images)) // (1 + has_twins)
    size = {"width_px": SIZE_PX[0], "height_px": SIZE_PX[1]}
    sides_px = rng.uniform(200, 400, len(spots_px))[item_of_image]
    areas = images.filter(["image", "is_private"]).assign(
        aoi="object", shape="rectangle", category="object", width_px=sides_px, height_px=sides_px
    )
    areas[["x_px", "y_px"]] = spots_px[item_of_image, 2] - sides_px[:, None] / 2
    people = trials[["participant"]].drop_duplicates().assign(source="mock", design_version=version)
    if is_gaze3p:
        people = people.assign(expert=is_expert, block=np.arange(participants) % blocks + 1)
    left_px, top_px = corners_px.T
    tables = events | {
        "participants": people,
        "trials": trials,
        "images": images.assign(**size),
        "placements": images[["image"]].assign(
            stimulus=images["image"], is_target=True, x_px=left_px, y_px=top_px, **size
        ),
        "aois": areas,
    }
    response = varying(2, 2, 2) + 6 * effect * concern - 4 * settling
    response -= 10 * has["light"] * np.log(luminance.clip(0.05) / 0.3)[shown]
    gaze = events["fixations"] if has["position"] else None
    files = _pupil(rng, trials, response, gaze, folder) if folder else {}
    info = DatasetInfo(
        simulated=True, screen=GAZE3P_SCREEN, rating_of="privacy" if is_gaze3p else "unspecified"
    )
    return Dataset.from_tables(info, tables, files)


def with_alike_areas(data, rng, side_px=300):
    """Give each image two more areas, like its first. All have one size."""
    first = data.aois
    centres_px = first[["x_px", "y_px"]].to_numpy() + first[["width_px"]].to_numpy() / 2
    centres_px = np.vstack([centres_px, rng.normal(SIZE_PX / 2, 200, (2 * len(first), 2))])
    names = np.repeat(["object", "second", "third"], len(first))
    areas = pd.concat([first] * 3, ignore_index=True).assign(aoi=names, category=names)
    areas[["x_px", "y_px"]] = centres_px - side_px / 2
    areas.loc[:, ["width_px", "height_px"]] = side_px
    return replace(data, aois=areas)


def _events(rng, trials, pace, spread, spots_px, pull, loss, effect):
    """Fixations, and the blinks that stand in for some of the saccades between them."""
    shape, end_ms = (len(trials), MOST_FIXATIONS), trials[["stimulus_duration_ms"]].to_numpy()
    spot = np.where(rng.random(shape) < pull[:, None], 2, rng.integers(2, size=shape))
    place_px = np.take_along_axis(spots_px, spot[..., None], axis=1)
    place_px = place_px + 110 * np.exp(spread)[:, None, None] * rng.normal(size=(*shape, 2))
    place_px[:, 0] = rng.normal(SIZE_PX / 2, 15, (len(trials), 2))
    whole_ms = 250 * rng.lognormal(pace[:, None] + 0.3 * effect * (spot == 2), 0.45, shape)
    blinks = rng.random(shape) < 1.6 * loss[:, None]
    gap_ms = np.where(blinks, BLINK_MS * rng.lognormal(0, 0.3, shape), SACCADE_MS)
    start_ms = (whole_ms + gap_ms).cumsum(axis=1) - whole_ms - gap_ms

    def table(start_ms, whole_ms, **columns):
        rows = trials.loc[trials.index.repeat(MOST_FIXATIONS), KEY].assign(
            phase="stimulus",
            eye="left",
            start_ms=start_ms.ravel(),
            duration_ms=np.minimum(whole_ms, end_ms - start_ms).ravel(),
            clipped=((start_ms == 0) | (start_ms + whole_ms > end_ms)).ravel(),
            **columns,
        )
        return rows[rows["duration_ms"] > 0]

    x_px, y_px = place_px.reshape(-1, 2).T
    return {
        "fixations": table(start_ms, whole_ms, x_px=x_px, y_px=y_px),
        "blinks": table(start_ms + whole_ms, gap_ms * blinks),
    }


def _pupil(rng, trials, response_percent, fixations, folder):
    """With `fixations`, the samples have positions, which distort the pupil's size."""
    time_ms = np.arange(-200, VIEWING_MS, 50.0)
    drift = rng.normal(0, 0.3, (len(trials), len(time_ms))).cumsum(axis=1)
    size = 1000 + 10 * (response_percent[:, None] * (time_ms / 1500).clip(0, 1) + drift)
    samples = trials.loc[trials.index.repeat(len(time_ms)), KEY].assign(
        phase=np.tile(np.where(time_ms < 0, "fixation", "stimulus"), len(trials)),
        time_ms=np.tile(time_ms, len(trials)),
        left_pupil=size.ravel(),
    )
    samples = samples[samples["time_ms"] < trials["stimulus_duration_ms"].repeat(len(time_ms))]
    if fixations is not None:
        starts = fixations.index * 1e5 + fixations["start_ms"]
        during = starts.searchsorted(samples.index * 1e5 + samples["time_ms"], "right") - 1
        places_px = fixations[["x_px", "y_px"]].to_numpy()[during]
        places_px[samples["time_ms"] < 0] = CORNER_PX + SIZE_PX / 2
        samples[["left_x_px", "left_y_px"]] = places_px
        samples["left_pupil"] *= 1 + PUPIL_PER_PX * places_px[:, 1]
    files = {name: folder / f"{name}.parquet" for name in trials["participant"].unique()}
    for name, rows in samples.groupby("participant"):
        rows.to_parquet(files[name], index=False)
    return files
