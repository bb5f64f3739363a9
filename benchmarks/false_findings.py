"""How often the report's findings claim an effect that is not there.

Each cohort goes from its fixations and pupil samples through the report's own sections, whose
findings are the rows of findings.csv; only figures, and tables that claim nothing, are left
out. A case is a design of
null_study.py, a colon, and one of its nuisances, "none" or "all". A design that templates have is
asked their formulas, and "items" and "groups" are asked by --label. `osie` is real gaze, with each
image's areas moved to another image and a random label of the image.
"""

import gc
import os
import re
import tempfile
import tomllib
import warnings
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from null_study import ALIKE, DESIGNS, NUISANCES, null_study, with_alike_areas
from tally import arguments, tally

import analysis
from analysis.report import Finding
from analysis.sections import Context, Findings, UnsupportedError, profiles
from analysis.sections.builtin import all_sections
from analysis.sections.prediction.compute import headlines
from analysis.sections.statistics import answers

OSIE = Path(os.environ.get("GAZELAB_TEST_DATA", Path(__file__).parents[2] / "shared/data")) / "osie"
SECTIONS = ("statistics", "areas", "time_course", "prediction", "profiles")
TEMPLATES = {
    "latin": ("reading", "moving-window", "scene-memory", "choice", "passages", "visual-world"),
    "repeated": ("cueing", "pupil"),
    "blocked": ("antisaccade",),
    "graded": ("digit-span", "search", "pursuit"),
}
STAND_INS = {
    "gaze_duration_ms": "fixation_duration_mean_ms",
    "dwell_ms": "fixation_duration_mean_ms",
    "saccade_latency_ms": "response_rt_ms",
    "pursuit_gain": "response_rt_ms",
}
"""For the outcomes that need words, saccades or pursuit, which the cohorts lack."""
TIMED = ("scene-memory", "visual-world")
"""Their trials cannot differ in length. In the `ALIKE` designs it is fixed, or what is asked."""
WITHOUT_AREAS = ("repeated", "graded")
OF_GROUPS = ("unequal", "version")
OF_PUPIL = ("light", "position")
UNUSED = ("transformer", "stimulus", "unseen_participants", "paper", "person_specific")
"""The findings rest on gaze alone, under one split."""
SLOW_MODELS = ("decision_tree", "svm", "random_forest", "knn")
FINDINGS_ALONE = {
    "prediction": lambda context: Findings(summary=headlines(context)),
    "profiles": partial(profiles.run, by_attribute=False),
}


@cache
def models_of(design, lengths_differ):
    """The templates' formulas with the cohort's names for their first predictor and their items."""
    models = {}
    for name in TEMPLATES.get(design, ()):
        if lengths_differ and name in TIMED:
            continue
        path = Path(__file__).parents[1] / "study/examples" / name / "study.toml"
        for model in tomllib.loads(path.read_text("utf-8"))["analysis"]["statistics"]["models"]:
            formula = model if isinstance(model, str) else model["formula"]
            outcome, _, predictor = formula.split()[:3]
            formula = formula.replace(outcome, STAND_INS.get(outcome, outcome))
            formula = re.sub(rf"\b{predictor}\b", "condition", formula).replace(" + presence", "")
            if not lengths_differ:
                formula = formula.replace(" + log(stimulus_duration_ms)", "")
            formula = re.sub(r"\| (?!participant)\w+", "| item", formula)
            models[formula] = {"aoi": "object"} if formula.startswith("dwell") else {}
    return [{"formula": formula, "where": where} for formula, where in models.items()]


def settings(options, models=()):
    return analysis.AnalysisSettings(
        features={"pupil_smoothing_hz": 0},  # The simulated pupil has no noise to filter.
        statistics={"models": models},
        prediction={"skip": UNUSED + SLOW_MODELS * (not options.all_models), "forest_trees": 25},
    )


def claims_of(context, options):
    """Whether each planned claim was made, and whether any exploratory one was."""
    claims, explored = {}, False
    for section in all_sections():
        applies = section.applies is None or section.applies(context)
        if section.name not in options.sections or not applies:
            continue
        try:
            # The rank tests only describe.
            with patch.object(answers, "rank_tests", lambda *_: {}):
                summary = FINDINGS_ALONE.get(section.name, section.run)(context).summary
        except UnsupportedError:
            continue
        for finding in summary:
            if not isinstance(finding, Finding) or "stimulus_duration_ms" in finding.predictor:
                continue  # A covariate's effect is real.
            if finding.planned:
                name = finding.figure.removesuffix("_effects") or section.name
                name = finding.measure if name.startswith("statistics_model") else name
                claims[name] = claims.get(name, False) or finding.significant
            else:
                explored = explored or bool(finding.significant)
    return claims | {"anything exploratory": explored}


def simulated(design, nuisances, options, number):
    has_pupil = set(OF_PUPIL) & set(nuisances) or options.pupil
    models = models_of(design, "length" in nuisances)
    models = [model for model in models if has_pupil or "pupil" not in model["formula"]]
    with tempfile.TemporaryDirectory() as folder:
        rng, folder = np.random.default_rng([11, number]), Path(folder) if has_pupil else None
        data = null_study(rng, folder, design, nuisances, options.participants, options.effect)
        if design in WITHOUT_AREAS:
            data = replace(data, aois=data.aois[:0])
        elif design != "gaze3p":
            data = with_alike_areas(data, rng)
        label = "rating" if models or design == "gaze3p" else "condition"
        return claims_of(Context(data, settings(options, models), label, seed=number), options)


@cache
def osie():
    with tempfile.TemporaryDirectory() as folder:
        files = {"images": OSIE / "images", "areas": OSIE / "areas.csv", "rig": OSIE / "rig.toml"}
        return analysis.import_files([OSIE / "fixations.csv"], Path(folder) / "osie", **files)


def placebo(options, number):
    data, rng = osie(), np.random.default_rng([13, number])
    order = rng.permutation(data.images["image"].to_numpy())
    other = dict(zip(order, np.roll(order, 1), strict=True))
    stimuli = data.trials["stimulus"].unique()
    labels = pd.Series(rng.choice(["a", "b"], len(stimuli)), stimuli)
    data = replace(
        data,
        aois=data.aois.assign(image=data.aois["image"].map(other)),
        trials=data.trials.assign(placebo=data.trials["stimulus"].map(labels)),
    )
    return claims_of(Context(data, settings(options), "placebo", seed=number), options)


def main():
    studies = {}
    for design in DESIGNS:
        absent = () if design in ("gaze3p", "groups") else OF_GROUPS
        absent += ("length",) if design in ALIKE else ()
        names = tuple(name for name in NUISANCES if name not in absent)
        mixes = {"none": (), **{name: (name,) for name in names}, "all": names}
        studies |= {f"{design}:{name}": (design, mix) for name, mix in mixes.items()}
    parser = arguments(__doc__, [*studies, *(["osie"] if OSIE.is_dir() else [])], cohorts=300)
    parser.add_argument("--participants", type=int, default=24)
    parser.add_argument("--effect", type=float, default=0, help="1 plants what the report tests")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--all-models", action="store_true", help="not only logistic regression")
    parser.add_argument("--pupil", action="store_true", help="also where no nuisance moves it")
    options = parser.parse_args()
    cases = {name: partial(simulated, *study, options) for name, study in studies.items()}
    gc.set_threshold(50_000)  # Each collection walks through all the libraries' objects.
    with warnings.catch_warnings(action="ignore"):  # Of classifiers that have nothing to learn.
        tally(cases | {"osie": partial(placebo, options)}, options)


if __name__ == "__main__":
    main()
