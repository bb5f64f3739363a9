"""The profiles section."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.features.table import FEATURES
from analysis.report.blocks import Block, Heading, Paragraph, Plot, Table
from analysis.report.style import COLOURS, attribute_name, new_figure, short
from analysis.sections.context import Context
from analysis.sections.findings import Findings
from analysis.sections.profiles.compute import NULL_COHORTS, OVERALL

_MARKERS = "osD^vP*"
_N_FEATURES_SHOWN = 14


def draw(findings: Findings, context: Context) -> list[Block]:
    def overall(name: str) -> pd.DataFrame:
        table = findings.tables[name]
        return table[table["scope"] == OVERALL].drop(columns=["scope", "attribute"])

    profiles = findings.tables["profiles"]
    blocks: list[Block] = [
        Heading("Kinds of viewer"),
        Paragraph(
            "Each participant is the mean of their gaze features, standardised. The number of "
            "profiles is the one with the highest silhouette. Since k-means divides any data, "
            f"that silhouette is compared with those of {NULL_COHORTS} cohorts that are drawn "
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
    if len(of_attributes := profiles[profiles["scope"] != OVERALL].drop(columns="scope")):
        tried = findings.tables["profiles_silhouette"]
        chosen = tried[tried["chosen"] & (tried["scope"] != OVERALL)][
            ["attribute", "k", "silhouette"]
        ]
        seen = of_attributes.groupby("attribute", as_index=False)["n_participants"].sum()
        best, of_attributes = (
            table.assign(attribute=table["attribute"].map(attribute_name))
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
