"""Cohorts drawn at the feature level, with participant and image effects on gaze and on rating."""

import numpy as np
import pandas as pd


def cohort(rng, participants=24, images=50, blocks=4, *, effect=0.0, slopes=0.0, experts=0.25):
    """Each participant sees the images of one block. `slopes` varies the effect between people."""
    who = np.repeat(np.arange(participants), images)
    what = np.tile(np.arange(images), participants) + images * (who % blocks)

    def varying(by_participant, by_image, by_trial):
        return (
            rng.normal(0, by_participant, participants)[who]
            + rng.normal(0, by_image, images * blocks)[what]
            + rng.normal(0, by_trial, len(who))
        )

    rating = np.clip(np.round(4 + varying(0.7, 1.3, 1)), 1, 7)
    gaze = varying(0.7, 0.6, 1) + (effect + varying(slopes, 0, 0)) * (rating - 4)
    return pd.DataFrame(
        {
            "participant": who,
            "target_image": what,
            "rating": rating,
            "expert": (rng.permutation(participants) < round(experts * participants))[who],
            "is_private": what % 2 == 0,
            "condition": np.array(list("abcd"))[(who + what) % 4],
            "gaze": gaze,
            "skewed": np.exp(0.7 * gaze),
            "rare": (gaze > 2.2).astype(float),
        }
    )
