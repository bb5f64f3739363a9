"""How often each test rejects when there is no effect, and how often it finds one.

Cohorts are drawn at the feature level. Unless a case says otherwise, 24 participants each see one
of 4 blocks of 50 images in 7 attributes, which carry half of the images' variance. The cases whose
names begin with "kept" also run on release 0.2.0, if PYTHONPATH names its folder.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from tally import arguments, tally

from analysis.stats import default_test, kruskal_wallis, mixed_model, same_image_test

# The tests draw the same cohorts.
sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.analysis.stats.cohorts import cohort

INTERCEPTS = "gaze ~ step + (1 | participant) + (1 | target_image) + (1 | attribute)"
SLOPES = INTERCEPTS + " + (0 + step | participant)"
LOGISTIC = "hit ~ step + (1 + step || participant) + (1 | target_image)"


def draw(number, design):
    trials = cohort(np.random.default_rng([7, number]), **{"nested": 0.5} | design)
    return trials.assign(step=trials["rating"] - 4)


def null(number, dv="gaze", predictor="rating", others=False, **design):
    trials = draw(number, design)
    attribute = "attribute" if "attribute" in trials else None
    tests = {"default_test": partial(default_test, attribute=attribute)}
    if others:
        tests |= {"kruskal_wallis": kruskal_wallis}
    return {name: test(trials, dv, predictor).p[0] < 0.05 for name, test in tests.items()}


def same_image(number, **design):
    return {
        "same_image_test": same_image_test(draw(number, design), "gaze", attribute="attribute").p[0]
        < 0.05
    }


def own_model(number, formula, **design):
    """A user's model with all the slopes that vary, as the report's findings ask for."""
    trials = draw(number, design)
    trials = trials.assign(hit=trials["gaze"] > 0)
    model = mixed_model(trials, formula)
    return {"the finding": model.tests.p[0] < 0.05}


def power(number, formula, **design):
    trials = draw(number, design)
    return {
        "default_test": default_test(trials, "gaze", "rating", attribute="attribute").p[0] < 0.05,
        "the model that made the data": mixed_model(trials, formula).anova.p[0] < 0.05,
    }


def kept_power(number, predictor="rating", shift=0.0, test=default_test, **design):
    """There is an effect and no nuisance, though the test is given the trials' order."""
    trials = draw(number, {"drift": 1e-9} | design)
    trials["gaze"] += shift * trials[predictor]
    return {test.__name__: test(trials, "gaze", predictor).p[0] < 0.05}


CASES = {
    "nested": partial(null, others=True),
    "100-half": partial(null, participants=100, others=True),
    "100-quarter": partial(null, participants=100, nested=0.25, others=True),
    "slopes": partial(null, slopes=0.15, image_slopes=0.1, attribute_slopes=0.1),
    "weak-slopes": partial(null, slopes=0.06, attribute_slopes=0.06),
    "skewed": partial(null, dv="skewed"),
    "mostly-zero": partial(null, dv="rare"),
    "4-people": partial(null, participants=4, blocks=1, slopes=0.15),
    "4-images": partial(null, predictor="is_private", images=4, blocks=1, nested=None),
    "attribute-label": partial(null, predictor="is_private"),
    "four-groups": partial(null, predictor="condition", images=12, nested=None),
    "3-experts": partial(null, predictor="expert", experts=0.125),
    "unequal-12-88": partial(
        null, predictor="expert", participants=100, images=20, experts=0.12, experts_sd=1.2
    ),
    "unequal-8-24": partial(null, predictor="expert", participants=32, images=20, experts_sd=1.2),
    "drift": partial(null, drift=1),
    "same-image-drift": partial(same_image, drift=1),
    "same-image": partial(same_image, confounded=0.5, slopes=0.1),
    "own-linear": partial(own_model, formula=SLOPES, slopes=0.1),
    "own-logistic": partial(own_model, formula=LOGISTIC, slopes=0.15, nested=None),
    "power": partial(power, formula=INTERCEPTS, effect=0.06),
    "power-slopes": partial(power, formula=SLOPES, effect=0.085, slopes=0.1),
    "power-100": partial(power, formula=INTERCEPTS, effect=0.032, participants=100),
    "kept-slope": partial(kept_power, effect=0.06),
    "kept-slopes": partial(kept_power, effect=0.085, slopes=0.1),
    "kept-same-image": partial(kept_power, test=same_image_test, effect=0.075),
    "kept-images": partial(kept_power, predictor="is_private", shift=0.25, nested=None),
    "kept-12-12": partial(kept_power, predictor="expert", shift=0.7, experts=0.5, images=20),
    "kept-12-88": partial(
        kept_power, predictor="expert", shift=0.5, participants=100, experts=0.12, images=20
    ),
    "kept-6-18": partial(kept_power, predictor="expert", shift=0.8, images=20),
    "kept-3-21": partial(kept_power, predictor="expert", shift=1.1, experts=0.125, images=20),
}

if __name__ == "__main__":
    tally(CASES, arguments(__doc__, CASES, cohorts=1000).parse_args())
