"""The profiles section: k-means over the participants' mean gaze features."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_samples

from analysis.features.table import FEATURES
from analysis.models.fitting import fit_seed, repeatable
from analysis.report.blocks import Block, Finding, Heading, Paragraph, Plot, Table
from analysis.report.style import COLOURS, new_figure, short
from analysis.sections.context import Context
from analysis.sections.findings import Findings, UnsupportedError
from analysis.sections.prediction.viewing import Viewing
from analysis.stats import apa

OVERALL = "overall"
MIN_PARTICIPANTS = 5
MAX_ATTRIBUTES = 120
NULL_COHORTS = 39
"""With these, the smallest p is 1/40."""
ENOUGH_AS_DISTINCT = 3
"""Once so many of them divide as well as the data, no more are drawn (Besag and Clifford 1991)."""
MIN_MEMBERS = 3
MIN_MEMBER_SHARE = 0.05
"""A profile with fewer members than either is a few odd people, and no kind of viewer."""
POWERS = (1, 0.75, 1.25, 0.5, 1.5, 0, 2, -0.5, 2.5)
"""Of the Yeo-Johnson transform, among which each feature gets the one with the least skew."""
MAX_Z = 2.5
NOTABLE_Z = 0.5
_N_TRAITS = 3
_MARKERS = "osD^vP*"
_N_FEATURES_SHOWN = 14


class Clustering(NamedTuple):
    """The best division of some participants."""

    profile: np.ndarray
    """Of each participant, from 1 for the largest profile."""
    fit: np.ndarray
    """Each participant's silhouette."""
    silhouettes: dict[int, float]
    """The mean silhouette of each k that was tried."""


class _Piece(NamedTuple):
    points: np.ndarray
    max_k: int
    seed: int


def run(context: Context, *, by_attribute: bool = True) -> Findings:
    """Cluster the participants' mean gaze features, with k chosen by the highest silhouette."""
    viewing = Viewing.in_same_stretch(context)
    overall: tuple[str, str | None] = (OVERALL, None)
    groups = _groups(viewing) if by_attribute else {overall: viewing.trials}
    z = {
        key: _standardised_means(trials, viewing.context.feature_names)
        for key, trials in groups.items()
    }
    z = {key: means for key, means in z.items() if len(means.drop_duplicates()) >= MIN_PARTICIPANTS}
    if overall not in z:
        raise UnsupportedError(
            f"Profiles need {MIN_PARTICIPANTS} participants whose gaze differs, and the data have "
            f"{viewing.trials['participant'].nunique()} participants."
        )
    if too_few := len(groups) - len(z):
        viewing.notes.append(
            f"Attributes without profiles, as fewer than {MIN_PARTICIPANTS} participants saw "
            f"them: {too_few}."
        )
    max_k, seed = viewing.settings.max_profiles, context.seed
    pieces = [_Piece(means.to_numpy(), max_k, fit_seed(seed, *key)) for key, means in z.items()]
    found = dict(zip(z, context.workers.map(_cluster, pieces, "Finding profiles"), strict=True))
    best, k = found[overall].fit.mean(), found[overall].profile.max()
    p, of_one_cloud = _against_one_cloud(best, z[overall].to_numpy(), max_k, seed)
    parts = [_tables(key, groups[key], z[key], found[key]) for key in z]
    tables = {
        name: pd.concat([part[name] for part in parts], ignore_index=True) for name in parts[0]
    }
    tables["profiles_test"] = pd.DataFrame(
        [{"k": k, "silhouette": best, "silhouette_of_one_cloud": of_one_cloud, "p": p}]
    )
    has_members = _has_members(found[overall].profile)
    is_distinct = has_members and p <= context.settings.statistics.alpha
    verdict = "more distinct than" if is_distinct else "not reliably more distinct than"
    summary = (
        f"k-means divides the {len(z[overall])} participants best into {k} gaze profiles "
        f"(silhouette {best:.2f}), which are {verdict} parts cut from one continuous cloud "
        f"({apa.p_value(p)})."
    )
    if not has_members:
        summary = (
            f"The {len(z[overall])} participants fall into no gaze profiles of several people: "
            "every division by k-means sets a few of them apart."
        )
    finding = Finding(
        summary,
        figure="profiles_overview",
        minor=not is_distinct,
        planned=True,
        significant=is_distinct,
        measure="silhouette",
        predictor="profile",
        estimate=best,
        p=p,
        table="profiles_test",
        row=0,
    )
    return Findings(tables, [finding], viewing.notes)


def _against_one_cloud(
    silhouette: float, points: np.ndarray, max_k: int, seed: int
) -> tuple[float, float]:
    """The p of a silhouette, and the mean of those that cohorts without profiles reach."""
    nulls, as_distinct = [], 0
    for number in range(NULL_COHORTS):
        null_seed = fit_seed(seed, "one cloud", number)
        nulls.append(cluster(one_cloud(points, null_seed), max_k, null_seed).fit.mean())
        as_distinct += nulls[-1] >= silhouette
        if as_distinct == ENOUGH_AS_DISTINCT:
            return as_distinct / len(nulls), np.mean(nulls)
    return (1 + as_distinct) / (1 + NULL_COHORTS), np.mean(nulls)


def _has_members(labels: np.ndarray) -> bool:
    smallest = np.unique(labels, return_counts=True)[1].min()
    return bool(smallest >= max(MIN_MEMBERS, MIN_MEMBER_SHARE * len(labels)))


def cluster(points: np.ndarray, max_k: int, seed: int) -> Clustering:
    """Try each k from 2 to `max_k`, or to a third of the points, and keep the best silhouette.

    A division whose profiles all have several members comes before any other.
    """
    tried = {}
    with repeatable():
        for k in range(2, min(max_k, max(2, len(points) // 3)) + 1):
            labels = KMeans(k, n_init=5, random_state=seed).fit_predict(points)
            tried[k] = labels, silhouette_samples(points, labels)
    silhouettes = {k: float(fit.mean()) for k, (_, fit) in tried.items()}
    labels, fit = tried[max(tried, key=lambda k: (_has_members(tried[k][0]), silhouettes[k]))]
    by_size = np.argsort(-np.bincount(labels), kind="stable")
    return Clustering(np.argsort(by_size)[labels] + 1, fit, silhouettes)


def one_cloud(points: np.ndarray, seed: int) -> np.ndarray:
    """As many points from one Gaussian, with the same variance along each principal axis."""
    spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[: len(points) - 1]
    draws = np.random.default_rng(seed).normal(size=(len(points), len(spreads)))
    return np.linalg.qr(draws - draws.mean(axis=0)).Q * spreads


def _cluster(piece: _Piece) -> Clustering:
    return cluster(*piece)


def _groups(viewing: Viewing) -> dict[tuple[str, str | None], pd.DataFrame]:
    trials = viewing.trials
    groups: dict[tuple[str, str | None], pd.DataFrame] = {(OVERALL, None): trials}
    n_attributes = trials["attribute"].nunique()
    if n_attributes > MAX_ATTRIBUTES:
        viewing.notes.append(
            f"No profiles per attribute: the limit is {MAX_ATTRIBUTES} attributes."
        )
    elif not n_attributes:
        viewing.notes.append("No profiles per attribute: the trials name no attribute.")
    else:
        groups |= {("attribute", name): rows for name, rows in trials.groupby("attribute")}
    return groups


def _standardised_means(trials: pd.DataFrame, feature_names: list[str]) -> pd.DataFrame:
    means = trials.groupby("participant")[feature_names].mean()
    means = means.loc[:, means.std() > 1e-9 * means.abs().max()]
    return means.apply(_symmetric_z).fillna(0)


def _symmetric_z(values: pd.Series) -> pd.Series:
    """Standard scores without skew or far outliers, either of which would pass for a profile.

    A power transform keeps the gap between two real clusters.
    """
    known = values.dropna().to_numpy(float)
    scaled = np.log(known) if (known > 0).all() else known
    scaled = (scaled - np.median(scaled)) / scaled.std()
    tried = np.array([stats.yeojohnson(scaled, power) for power in POWERS])
    tried = (tried - tried.mean(axis=1, keepdims=True)) / tried.std(axis=1, keepdims=True)
    z = tried[np.abs((tried**3).mean(axis=1)).argmin()].clip(-MAX_Z, MAX_Z)
    return pd.Series(z, values.dropna().index).reindex(values.index)


def _tables(
    key: tuple[str, str | None], trials: pd.DataFrame, z: pd.DataFrame, found: Clustering
) -> dict[str, pd.DataFrame]:
    each = trials.groupby("participant")
    with repeatable():
        plane = PCA(min(2, z.shape[1]), svd_solver="full").fit_transform(z.to_numpy())
    members = pd.DataFrame({"profile": found.profile, "silhouette": found.fit}, z.index)
    members = members.join(
        pd.DataFrame(plane, z.index).rename(columns=lambda n: f"component_{n + 1}")
    )
    people = members.assign(
        rating=each["rating"].mean().astype(float),
        expert=each["expert"].first().astype(float),
        block=each["block"].first(),
    )
    centres = z.groupby(found.profile).mean().rename_axis(index="profile", columns="feature")
    means = each[list(z.columns)].mean().groupby(found.profile).mean()
    profiles = people.groupby("profile").agg(
        n_participants=("profile", "size"),
        silhouette=("silhouette", "mean"),
        mean_rating=("rating", "mean"),
        expert_share=("expert", "mean"),
        n_blocks=("block", "nunique"),
    )
    tables = {
        "profiles": profiles.assign(description=centres.apply(_describe, axis="columns")),
        "profiles_members": members,
        "profiles_features": centres.stack().to_frame("z").assign(mean=means.to_numpy().ravel()),
        "profiles_silhouette": pd.Series(found.silhouettes).rename_axis("k").to_frame("silhouette"),
    }
    tables["profiles_silhouette"]["chosen"] = np.array([*found.silhouettes]) == len(profiles)
    for name, table in tables.items():
        tables[name] = table.reset_index()
        tables[name].insert(0, "scope", key[0])
        tables[name].insert(1, "attribute", pd.array([key[1]] * len(table), "str"))
    return tables


def _describe(centre: pd.Series) -> str:
    """The features on which a profile lies furthest from the average participant."""
    furthest = centre[centre.abs().nlargest(_N_TRAITS).index]
    traits = [
        f"{FEATURES[name].description} {'high' if z > 0 else 'low'} ({z:+.1f} SD)"
        for name, z in furthest[furthest.abs() >= NOTABLE_Z].items()
    ]
    return "; ".join(traits) or "Near the average on every feature"


def draw(findings: Findings, context: Context) -> list[Block]:
    def overall(name: str) -> pd.DataFrame:
        table = findings.tables[name]
        return table[table["scope"] == OVERALL].drop(columns=["scope", "attribute"])

    profiles = findings.tables["profiles"]
    blocks: list[Block] = [
        Heading("Kinds of viewer"),
        Paragraph(
            "Each participant is the mean of their gaze features, made symmetric and "
            "standardised. The number of "
            "profiles is the one with the highest silhouette. Since k-means divides any data, "
            f"that silhouette is compared with those of up to {NULL_COHORTS} cohorts drawn "
            "from one Gaussian cloud of the same shape."
        ),
        Table("profiles_test", findings.tables["profiles_test"], "Are the profiles distinct?"),
        Plot(
            "profiles_overview",
            _overview(overall("profiles_silhouette"), overall("profiles_members")),
            "Left: the silhouette of each number of profiles. Right: the participants.",
        ),
        Table("profiles", _filled(overall("profiles")), "What sets each profile apart."),
        Plot(
            "profiles_features",
            _centres(overall("profiles_features")),
            "The features on which the profiles differ most.",
        ),
    ]
    of_attributes = profiles[profiles["scope"] != OVERALL].drop(columns="scope")
    if len(of_attributes):
        tried = findings.tables["profiles_silhouette"]
        chosen = tried[tried["chosen"] & (tried["scope"] != OVERALL)][
            ["attribute", "k", "silhouette"]
        ]
        seen = of_attributes.groupby("attribute", as_index=False)["n_participants"].sum()
        best, of_attributes = (
            table.assign(attribute=table["attribute"].replace(context.paradigm.value_names))
            for table in (seen.merge(chosen), of_attributes)
        )
        blocks += [
            Heading("For each attribute"),
            Table(
                "profiles_silhouette",
                best,
                "The best number of profiles.",
                folded=True,
            ),
            Table("profiles", _filled(of_attributes), "Each attribute's profiles.", folded=True),
        ]
    return blocks


def _filled(profiles: pd.DataFrame) -> pd.DataFrame:
    shown = profiles.dropna(axis="columns", how="all")
    return shown if shown["n_blocks"].max() > 1 else shown.drop(columns="n_blocks")


def _overview(silhouettes: pd.DataFrame, members: pd.DataFrame) -> Figure:
    figure, (curve, plane) = new_figure(8.4, 3, 1, 2)
    chosen = silhouettes[silhouettes["chosen"]]
    curve.plot(silhouettes["k"], silhouettes["silhouette"], "o-", ms=3)
    curve.plot(chosen["k"], chosen["silhouette"], "o", color=COLOURS[1], ms=7)
    curve.set(xlabel="Number of profiles", ylabel="Mean silhouette", xticks=silhouettes["k"])
    points = members.reindex(columns=["profile", "component_1", "component_2"]).fillna(0)
    for number, (profile, rows) in enumerate(points.groupby("profile")):
        marker = _MARKERS[number % len(_MARKERS)]
        plane.plot(
            rows["component_1"], rows["component_2"], marker, ms=4, label=f"Profile {profile}"
        )
    plane.set(xlabel="First principal component", ylabel="Second")
    plane.legend(loc="upper left", bbox_to_anchor=(1, 1), ncols=1 + chosen["k"].max() // 11)
    return figure


def _centres(features: pd.DataFrame) -> Figure:
    z = features.pivot(index="feature", columns="profile", values="z")
    z = z.loc[z.std(axis="columns").nlargest(_N_FEATURES_SHOWN).index]
    figure, ax = new_figure(min(9, 4.8 + 0.45 * z.shape[1]), max(2, 0.7 + 0.2 * len(z)))
    reach = np.abs(z.to_numpy()).max()
    cells = ax.imshow(
        z, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto", interpolation="none"
    )
    ax.set_xticks(range(z.shape[1]), z.columns)
    ax.set_yticks(range(len(z)), [short(FEATURES[name].description, 52) for name in z.index])
    ax.set_xlabel("Profile")
    figure.colorbar(cells, label="SDs from the mean")
    return figure
