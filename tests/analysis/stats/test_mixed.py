import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from mixedlm import datasets
from scipy import stats

from analysis import plot
from analysis.stats import compare_models, fitting, mixed_model
from analysis.stats.formula import parse, term_name
from stimuli_tools.common.errors import InputError, UnsupportedError
from tests.analysis.stats.cohorts import cohort

# mixedlm reads lme4's datasets with an option that pandas is retiring.
pytestmark = pytest.mark.filterwarnings("ignore:The .float_precision")


@pytest.fixture(scope="module")
def trials():
    return cohort(np.random.default_rng(0), 12, 16, 1)


def test_the_reference_models_match_lmertest(shared_data):
    folder = shared_data / "reference/mixed"
    for (file, formula), expected in pd.read_csv(folder / "lmertest.csv").groupby(
        ["data", "formula"]
    ):
        model = mixed_model(pd.read_csv(folder / file), formula)
        assert list(model.anova["term"]) == list(expected["term"])
        for name in ("f", "df1", "df2", "p"):
            assert list(model.anova[name]) == pytest.approx(list(expected[name]), rel=1e-3)
        assert model.notes == []


def test_a_split_plot_gives_the_classical_analysis_of_variance():
    cake = datasets.load_cake().astype({"recipe": str, "replicate": str})
    model = mixed_model(cake, "angle ~ recipe * factor(temp) + (1 | recipe:replicate)")
    means = cake.groupby(["recipe", "replicate"])["angle"].mean()
    between = stats.f_oneway(*(means[recipe] for recipe in "ABC"))
    assert list(model.anova["df2"]) == pytest.approx([42, 210, 210], rel=1e-3)
    assert (model.anova["f"][0], model.anova["p"][0]) == pytest.approx(tuple(between), rel=1e-3)

    cells = model.marginal_means(["recipe", "temp"])
    assert list(cells["estimate"]) == pytest.approx(
        list(cake.groupby(["recipe", "temp"])["angle"].mean())
    )
    first = model.contrasts("recipe").iloc[0]
    se = np.sqrt(2 * means.groupby("recipe").var().mean() / 15)
    assert (first.group1, first.group2) == ("A", "B")
    expected = means["B"].mean() - means["A"].mean(), se, 42
    assert (first.estimate, first.se, first.df) == pytest.approx(expected, rel=1e-3)
    assert len(model.contrasts("recipe", by="temp")) == 3 * 6


def test_variances_match_lme4_on_its_sleep_study():
    model = mixed_model(datasets.load_sleepstudy(), "Reaction ~ Days + (Days | Subject)")
    assert list(model.variances["sd"]) == pytest.approx([24.741, 5.922, 25.592], rel=1e-3)
    assert model.variances["correlation"][1] == pytest.approx(0.066, abs=1e-3)


def test_a_binomial_terms_finding_has_the_degrees_of_freedom_of_its_groups():
    rng, who = np.random.default_rng(0), np.repeat(np.arange(10), 24)
    trials = pd.DataFrame({"who": who, "old": who < 5, "hit": rng.random(240) < 0.3 + who % 3 / 5})
    trials["size"], trials["place"] = rng.normal(size=(2, 240))
    model = mixed_model(trials, "hit ~ old + size + place + (1 + size || who)")
    assert model.tests["df2"].tolist() == [8, 9, np.inf]  # Two groups of 5; 10 slopes; neither.
    expected = 2 * stats.t.sf(np.sqrt(model.anova["f"]), [8, 9, np.inf])
    assert model.anova["p"].to_numpy() == pytest.approx(expected)
    assert model.coefficients["p"][1:].to_numpy() == pytest.approx(expected)
    assert model.contrasts("old")["p"][0] == pytest.approx(expected[0])


def test_a_binomial_model_matches_lme4_on_its_herds_as_counts_and_as_single_answers():
    herds = datasets.load_cbpp().assign(well=lambda t: t["size"] - t["incidence"])
    animals = herds.loc[herds.index.repeat(herds["size"])]
    animals["ill"] = animals.groupby(level=0).cumcount() < animals["incidence"]
    for table, outcome in [(herds, "cbind(incidence, well)"), (animals, "ill")]:
        model = mixed_model(table, f"{outcome} ~ factor(period) + (1 | herd)")
        periods = model.coefficients[1:]
        assert list(periods["estimate"]) == pytest.approx([-0.9919, -1.1282, -1.5797], abs=2e-3)
        assert list(periods["se"]) == pytest.approx([0.3032, 0.3228, 0.4220], rel=0.02)
        assert model.variances["sd"][0] == pytest.approx(0.6421, abs=2e-3)
        first = model.marginal_means("period")["probability"][0]
        assert first == pytest.approx(1 / (1 + np.exp(1.3983)), abs=1e-3)
        assert 3 * model.anova["f"][0] == pytest.approx(25.3, rel=0.02)


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("a * b:c", "(Intercept) a b:c a:b:c"),
        ("(a + b) * c - 1", "a b c a:c b:c"),
        ("(a + b + c)^2 - b:a", "(Intercept) a b c a:c b:c"),
        ("a / b + b:a", "(Intercept) a a:b"),
        ("0 + log(a) + I(a**2) + `b c` + größe", "log(a) I(a^2) `b c` größe"),
    ],
)
def test_formulas_expand_as_in_r(right, terms):
    assert " ".join(map(term_name, parse(f"y ~ {right} + (1 | g)").fixed)) == terms


def test_nesting_tells_apart_levels_of_the_same_name():
    pastes = datasets.load_pastes()
    nested = mixed_model(pastes, "strength ~ 1 + (1 | batch/cask)")
    assert list(nested.variances["levels"][:2]) == [10, 30]
    assert list(nested.variances["sd"]) == pytest.approx([1.2874, 2.9041, 0.8234], rel=1e-3)


@pytest.mark.parametrize(
    ("formula", "error", "message"),
    [
        ("gaze rating", InputError, "where '~' belongs"),
        ("gaze ~ rating + (1 | participant", InputError, r"it ends where '\)' belongs"),
        ("gaze ~ rating +", InputError, "a column's name"),
        ("gaze ~ ratng", InputError, "Did you mean 'rating'"),
        ("gaze ~ __import__('os').getcwd()", InputError, "but not __import__"),
        ("gaze ~ I(print(1))", InputError, "cannot be read"),
        ("gaze ~ I(rating" + "^rating" * 200 + ")", InputError, "steps of arithmetic"),
        ("gaze ~ I(2 + 2)", InputError, "names no column"),
        ("gaze ~ log(condition)", InputError, "needs numbers"),
        ("gaze ~ log(rating, 2, 3)", InputError, "takes x"),
        ("gaze ~ poly(rating, 2.5)", InputError, "whole number"),
        ("gaze ~ relevel(condition, ref = 'z')", InputError, "no level 'z'"),
        ("gaze ~ C(condition, contr.SAS)", InputError, "treatment, sum"),
        ("gaze ~ " + "(" * 500, InputError, "too long"),
        ("gaze ~ " + "*".join("abcdefghijklmnopqrst"), InputError, "more than 128 terms"),
        ("condition ~ rating", InputError, "holds text"),
        ("log(rare) ~ rating", UnsupportedError, "use log1p"),
        ("gaze ~ factor(participant) + expert", UnsupportedError, "expert cannot be told apart"),
        ("gaze ~ factor(skewed) * condition", UnsupportedError, "more than 200 coefficients"),
    ],
)
def test_a_faulty_formula_is_explained(trials, formula, error, message):
    with pytest.raises(error, match=message):
        mixed_model(trials, formula)


def test_names_units_order_and_missing_rows_change_nothing(trials):
    expected = mixed_model(trials, "gaze ~ rating * condition + (1 | participant)").anova
    other = pd.concat([trials, trials[:3].assign(gaze=np.inf), trials[:2].assign(condition=None)])
    other = other.sample(frac=1, random_state=0).assign(
        gaze=lambda t: t.gaze * 1e-6 + 3, rating=lambda t: (t.rating * 1e5).astype("Int64")
    )
    other = other.rename(columns={"condition": "exit()", "participant": "who | 1"})
    model = mixed_model(other, "gaze ~ rating * `exit()` + (1 | `who | 1`)")
    assert list(model.anova["p"]) == pytest.approx(list(expected["p"]), rel=1e-3)
    assert (model.n, model.n_dropped) == (192, 5)


def test_a_singular_fit_is_simplified_and_says_so(trials):
    # Everybody has the very same slope.
    each = trials.groupby("participant")
    x = trials["rating"] - each["rating"].transform("mean")
    slopes = (x * trials["gaze"]).groupby(trials["participant"]).transform("sum")
    same = trials.assign(
        x=x, y=trials["gaze"] - x * slopes / (x**2).groupby(trials["participant"]).transform("sum")
    )
    model = mixed_model(same, "y ~ x + (1 + x | participant)")
    assert model.formula == "y ~ x + (1 | participant)"
    assert model.notes == [
        "Removed the correlations within participant, as the fit was singular.",
        "Removed the slope of x by participant, as the variance was estimated at zero.",
    ]
    kept = mixed_model(same, "y ~ x + (1 + x | participant)", simplify=False)
    assert kept.notes == ["The fit is singular."]


def test_a_failed_fit_loses_its_correlations_and_then_its_slopes(trials, monkeypatch):
    run = fitting._run

    def fails_with_slopes(response, x, effects, start):
        return None if len(effects[0].columns.names) > 1 else run(response, x, effects, start)

    monkeypatch.setattr(fitting, "_run", fails_with_slopes)
    model = mixed_model(trials, "gaze ~ rating + (rating | participant)")
    assert model.formula == "gaze ~ rating + (1 | participant)"
    assert [note.endswith("did not converge.") for note in model.notes] == [True, True]


def test_what_the_design_cannot_estimate_is_removed(trials):
    table = trials.assign(row=range(len(trials)), lab="one")
    model = mixed_model(table, "gaze ~ expert + (expert | participant) + (1 | row) + (1 | lab)")
    assert (model.formula, len(model.notes)) == ("gaze ~ expert + (1 | participant)", 3)
    plain = mixed_model(trials, "gaze ~ rating")
    assert plain.anova["p"][0] == pytest.approx(stats.linregress(trials.rating, trials.gaze).pvalue)
    assert "independent" in plain.notes[0]


def test_a_condition_without_errors_is_named_as_the_cause(trials):
    table = trials.assign(correct=(trials["gaze"] > 0) | (trials["condition"] == "a"))
    with pytest.raises(UnsupportedError, match="never vary in one of the conditions"):
        mixed_model(table, "correct ~ condition + (1 | participant)")


PUBLISHED = [
    *("gd_slope", "gd_nested", "gd_slash", "gd_poly", "gca1", "gca4"),
    *("skip_binomial", "nfix_poisson"),
]


def published(shared_data, name, family=None):
    folder = shared_data / "published"
    expected = pd.read_csv(folder / "mixed/lme4.csv").query("model == @name")
    formula = expected["formula"].iloc[0]
    for factor in ("age_group", "lenbin"):
        formula = formula.replace(factor, f"C({factor}, contr.sum)")
    table = pd.read_csv(folder / ("visual_world/bins.csv" if "gca" in name else "mixed/words.csv"))
    return mixed_model(table, formula, family=family), expected


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_published_models_match_lme4(shared_data, name):
    model, expected = published(shared_data, name, "poisson" if "poisson" in name else None)
    errors = (model.coefficients["estimate"] - expected["estimate"].array) / expected["se"].array
    assert errors.abs().max() < 0.002
    assert list(model.coefficients["se"]) == pytest.approx(list(expected["se"]), rel=0.006)
    assert model.log_likelihood == pytest.approx(expected["loglik"].iloc[0], abs=0.01)


def test_a_gamma_model_has_lme4s_estimates_and_glmmtmbs_errors(shared_data):
    model, expected = published(shared_data, "gd_gamma_log", "Gamma")
    assert list(model.coefficients["estimate"]) == pytest.approx(
        list(expected["estimate"]), abs=0.003
    )
    # From glmmTMB 1.1.14. lme4's likelihood leaves the dispersion out of the random effects.
    assert list(model.coefficients["se"]) == pytest.approx([0.03764, 0.03754, 0.008594], rel=0.005)
    assert model.variances["sd"][0] == pytest.approx(0.2540, rel=0.005)
    assert model.marginal_means("age_group")["mean"].between(200, 450).all()


@pytest.mark.parametrize(
    ("formula", "estimates", "log_likelihood"),
    [  # From lme4 2.0.6, as are the values of the next three tests.
        ("Reaction ~ poly(Days, 2)", [298.507892, 403.364168, 32.855788], -884.66632),
        (
            "-1000/Reaction ~ scale(log(Days + 1)) + C(Days > 4, treatment)",
            [-3.58293712, 0.21074706, 0.23319263],
            -87.163809,
        ),
        (
            "Reaction ~ poly(Days, degree = 2, raw = T) + offset(Days * 2)",
            [255.44937278, 5.43408501, 0.33702233],
            -892.89764,
        ),
    ],
)
def test_everyday_functions_compute_as_in_r(formula, estimates, log_likelihood):
    model = mixed_model(datasets.load_sleepstudy(), f"{formula} + (1 | Subject)")
    assert list(model.coefficients["estimate"]) == pytest.approx(estimates, rel=1e-5)
    assert model.log_likelihood == pytest.approx(log_likelihood, abs=1e-3)
    assert parse(model.formula) == parse(f"{formula} + (1 | Subject)")


@pytest.mark.parametrize(
    ("factor", "estimates"),
    [
        ("C(relevel(recipe, ref = 'B'), treatment)", [-1.26984, 3.64921, 1.70794, 0.16457]),
        ("C(relevel(recipe, B), contr.sum)", [0.51587, -1.78571, 1.86349, 0.15803]),
        ('C(factor(recipe, c("B", "A", "C")), helmert)', [0.51587, 1.82460, -0.03889, 0.15803]),
        ("C(relevel(recipe, ref = B), contr.poly)", [0.51587, 1.20769, -2.28230, 0.15803]),
        ("C(recipe, contr.sdif)", [0.51587, -3.64921, 1.70794, 0.15803]),
    ],
)
def test_contrasts_change_the_coefficients_and_no_test(factor, estimates):
    cake, rest = datasets.load_cake(), " * temp + (1 | recipe:replicate)"
    model, plain = (mixed_model(cake, f"angle ~ {each}{rest}") for each in (factor, "recipe"))
    assert list(model.coefficients["estimate"][:4]) == pytest.approx(estimates, abs=1e-4)
    assert list(model.anova["f"]) == pytest.approx(list(plain.anova["f"]), rel=1e-3)
    means = model.marginal_means("recipe").sort_values("recipe")["estimate"]
    assert list(means) == pytest.approx(list(cake.groupby("recipe")["angle"].mean()))


def test_a_poisson_rate_matches_lme4():
    formula = "incidence ~ factor(period) + offset(log(size)) + (1 | herd)"
    model = mixed_model(datasets.load_cbpp(), formula, family="poisson")
    periods = model.coefficients[1:]
    assert list(periods["estimate"]) == pytest.approx([-0.84407, -0.96629, -1.39106], abs=1e-3)
    assert list(periods["se"]) == pytest.approx([0.28067, 0.30137, 0.40369], rel=0.02)
    assert model.log_likelihood == pytest.approx(-90.2421, abs=0.01)


def test_models_are_compared_as_by_rs_anova():
    sleep = datasets.load_sleepstudy()
    simple, slopes = "Reaction ~ Days + (1 | Subject)", "Reaction ~ Days + (Days | Subject)"
    row = compare_models(sleep, slopes, simple).iloc[0]
    expected = 42.1393, 2, 7.0724e-10, 1763.9393, 1802.0786
    assert (row.chi2, row.df, row.p, row.aic_a, row.aic_b) == pytest.approx(expected, rel=1e-4)

    sleep["weight"] = np.where(sleep.index < 10, np.nan, sleep.index % 7)
    row = compare_models(sleep, simple, "Reaction ~ weight + I(weight^2) + (1 | Subject)").iloc[0]
    assert (row.n, np.isnan(row.p), row.aic_a < row.aic_b) == (170, True, True)
    with pytest.raises(InputError, match="outcomes differ"):
        compare_models(sleep, simple, "log(Reaction) ~ Days + (1 | Subject)")


def test_a_factor_without_an_intercept_is_still_compared_between_its_levels(trials):
    raised = trials.assign(gaze=trials["gaze"] + 100)
    usual, without = (
        mixed_model(raised, f"gaze ~ {start} + condition + (1 | participant)") for start in "10"
    )
    assert without.anova["f"][0] == pytest.approx(usual.anova["f"][0], rel=1e-3)
    assert "against zero" in without.notes[0]


def test_bins_without_an_attempt_are_dropped():
    herds = datasets.load_cbpp()
    formula = "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)"
    model = mixed_model(pd.concat([herds, herds[:5].assign(incidence=0, size=0)]), formula)
    assert (model.n, model.n_dropped) == (56, 5)
    assert model.coefficients["estimate"][1] == pytest.approx(-0.9919, abs=2e-3)


@pytest.mark.parametrize(("family", "message"), [("poisson", "a count"), ("gamma", "above 0")])
def test_an_outcome_must_suit_its_family(trials, family, message):
    with pytest.raises(InputError, match=message):
        mixed_model(trials, "gaze ~ rating + (1 | participant)", family=family)


def test_where_takes_values_as_they_are_typed(trials):
    table = trials.assign(correct=trials["gaze"] > -1, block=np.arange(len(trials)) % 3.0)
    where = {"correct": "true", "block": ["1", 2]}
    model = mixed_model(table, "gaze ~ rating", where=where)
    assert model.n == (table["correct"] & (table["block"] > 0)).sum()
    with pytest.raises(InputError, match="No row has 'q' as condition"):
        mixed_model(table, "gaze ~ rating", where={"condition": "q"})


def test_a_model_that_pools_unlike_areas_is_refused(trials):
    table = trials.assign(task="look", trial=range(len(trials)), dwell_ms=trials["gaze"])
    areas = pd.concat([table.assign(aoi="cat"), table.assign(aoi="cup", dwell_ms=-table["gaze"])])
    with pytest.raises(InputError, match=r'where=\{"aoi": "cat"\}'):
        mixed_model(areas, "dwell_ms ~ condition + (1 | participant)")
    assert mixed_model(areas, "dwell_ms ~ condition", where={"aoi": "cat"}).n == len(table)
    assert mixed_model(areas, "dwell_ms ~ condition * aoi").n == len(areas)
    assert mixed_model(areas.assign(category="word"), "dwell_ms ~ condition").n == len(areas)


def test_the_residual_plot_shows_each_rows_error_in_standard_deviations(trials):
    model = mixed_model(trials, "gaze ~ rating")
    line = stats.linregress(trials["rating"], trials["gaze"])
    errors = trials["gaze"] - line.intercept - line.slope * trials["rating"]
    for kind in ("fitted", "normal"):
        ax = plot.residuals(model, Figure().subplots(), kind=kind)
        drawn = ax.collections[0].get_offsets()[:, 1]
        assert sorted(drawn) == pytest.approx(sorted(errors / errors.std(ddof=2)))


def test_levels_of_text_sort_as_in_r():
    table = pd.DataFrame({"a": ["Low", "high", "medium"] * 4, "y": [2.0, 5, 3] * 4})
    table["y"] += np.repeat([0.1, -0.1, 0.2, -0.2], 3)
    estimates = mixed_model(table, "y ~ a").coefficients.set_index("term")["estimate"]
    assert estimates[1:].to_dict() == pytest.approx({"a[Low]": -3, "a[medium]": -2})
