"""How often the report's findings claim an effect that is not there.

Each cohort goes from fixations through the report's own sections. `statistics`, `time_course`,
`prediction` and `profiles` run that section on the simulated study of null_study.py. `areas` and
`leading_area` give each of its images three alike areas. `osie`, `osie_areas` and `osie_prediction`
run on real gaze, with each image's areas moved to another image and a random label of the image.
"""

import os
import re
import tempfile
import warnings
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from null_study import null_study, with_alike_areas
from tally import arguments, tally

import analysis
from analysis.models.splits import SPLITS
from analysis.sections.builtin import all_sections
from analysis.sections.context import Context
from analysis.sections.prediction.variants import VARIANTS

OSIE = Path(os.environ.get("GAZELAB_TEST_DATA", Path(__file__).parents[2] / "shared/data")) / "osie"
PRIMARY = "fixation_duration_mean_ms"
# The findings rest on gaze alone, under one split.
UNUSED = [*(set(VARIANTS) - {"gaze"}), *(set(SPLITS) - {"unseen_both"})]
SETTINGS = analysis.AnalysisSettings(
    statistics={"bootstrap_resamples": 100},
    prediction={"skip": ("transformer", *UNUSED), "forest_trees": 25},
)


def statistics(findings):
    tests = findings.tables["statistics"]
    claims = {}
    for name, rows in tests.groupby("comparison", sort=False):
        if name == "habituation":
            rows = rows[rows["covariate"].notna()]
        if rows["planned"].any():
            claims[f"{name}: the primary feature"] = rows[rows["planned"]]["significant"].any()
        if len(rows) > 1:
            claims[f"{name}: any test, after correction"] = (rows["p_adjusted"] < 0.05).any()
    planned = tests[tests["planned"]]
    return claims | {f"any of {len(planned)} planned tests (5% each)": planned["significant"].any()}


def time_course(findings):
    clusters = findings.tables.get(
        "time_course_clusters", pd.DataFrame(columns=["panel", "significant"])
    )
    found = set(clusters["panel"][clusters["significant"].astype(bool)])
    return {f"{panel} differ by the label": panel in found for panel in ("looks", "pupil")}


def leading_area(findings):
    return {"one area leads over time": any("were above" in text for text in findings.summary)}


def areas(findings):
    tests = findings.tables["area_tests"]
    return {"an area differs from chance": tests["significant"].any()}


def prediction(findings):
    verdicts = re.findall(r"(not reliably )?above chance", " ".join(map(str, findings.summary)))
    names = ["private or safe, above chance", "the rating, above chance"]
    if "placebo" in set(findings.tables["prediction"]["target"]):
        names = ["the label, above chance"]
    return {name: not denial for name, denial in zip(names, verdicts, strict=True)}


def profiles(findings):
    return {"distinct profiles": findings.tables["profiles_test"]["p"][0] <= 0.05}


def claims_of(read, context, options):
    if options.primary_only and read is statistics:
        context.measure_names = [PRIMARY]
    name = "time_course" if read is leading_area else read.__name__
    return read(next(section for section in all_sections() if section.name == name).run(context))


def simulated(read, options, number):
    with tempfile.TemporaryDirectory() as folder:
        samples = Path(folder) if read is time_course else None
        rng = np.random.default_rng([11, number])
        data = null_study(rng, samples, options.participants, options.effect)
        if read in (areas, leading_area):
            data = with_alike_areas(data, rng)
        return claims_of(read, Context(data, SETTINGS, seed=number), options)


@cache
def osie():
    with tempfile.TemporaryDirectory() as folder:
        files = {"images": OSIE / "images", "areas": OSIE / "areas.csv", "rig": OSIE / "rig.toml"}
        return analysis.import_files([OSIE / "fixations.csv"], Path(folder) / "osie", **files)


def placebo(read, options, number):
    data, rng = osie(), np.random.default_rng([13, number])
    images = data.images["image"].to_numpy()
    order = rng.permutation(images)
    other = dict(zip(order, np.roll(order, 1), strict=True))
    areas = data.aois.assign(image=data.aois["image"].map(other), is_private=True)
    stimuli = data.trials["stimulus"].unique()
    labels = dict(zip(stimuli, rng.choice(["a", "b"], len(stimuli)), strict=True))
    trials = data.trials.assign(placebo=data.trials["stimulus"].map(labels))
    data = replace(data, aois=areas.astype({"is_private": "boolean"}), trials=trials)
    return claims_of(read, Context(data, SETTINGS, "placebo", seed=number), options)


def main():
    readers = statistics, areas, time_course, leading_area, prediction, profiles
    reads = {read.__name__: read for read in readers}
    real = {"osie": statistics, "osie_areas": areas, "osie_prediction": prediction}
    parser = arguments(__doc__, [*reads, *list(real) * OSIE.is_dir()], cohorts=500)
    parser.add_argument("--participants", type=int, default=24)
    parser.add_argument("--effect", type=float, default=0, help="1 plants what the report tests")
    parser.add_argument("--primary-only", action="store_true", help="test one feature, not all")
    options = parser.parse_args()
    cases = {name: partial(simulated, read, options) for name, read in reads.items()}
    cases |= {name: partial(placebo, read, options) for name, read in real.items()}
    with warnings.catch_warnings(action="ignore"):  # Of classifiers that have nothing to learn.
        tally(cases, options)


if __name__ == "__main__":
    main()
