import numpy as np
import pandas as pd
import pytest
import scipy.stats
from mixedlm import datasets
from scipy import stats

from analysis.stats import fitting, mixed_model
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
    expected = 2 * scipy.stats.t.sf(np.sqrt(model.anova["f"]), [8, 9, np.inf])
    assert model.tests["p"].to_numpy() == pytest.approx(expected)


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
        assert model.anova["apa"][0].startswith("χ²(3) = 25.")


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

    def fails_with_slopes(y, x, attempts, effects, start):
        return None if len(effects[0].columns.names) > 1 else run(y, x, attempts, effects, start)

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
