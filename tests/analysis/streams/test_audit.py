import numpy as np
import pytest

from analysis.sections.streams.compute import findings_of
from analysis.streams import Privatizer
from analysis.streams.audit import families, run
from analysis.streams.audit.families import Family
from analysis.streams.audit.run import AuditOptions, run_audit
from analysis.streams.tracks import tracks_in
from stimuli_tools.common.errors import GazelabWarning
from tests.analysis.streams.people import made_up_streams

SMOOTHING = Family("gaze", "smoothing", "smoothing:window_s={}", 0.2, 0.2)
SPATIAL = Family("gaze", "spatial", "spatial:step_deg={}", 2, 12)


@pytest.fixture
def audit(monkeypatch, tmp_path):
    """Audit made-up people with some families only, and save the slider."""

    def run_with(chosen, table=None, **options):
        monkeypatch.setattr(run, "FAMILIES", [families.FAMILIES[0], *chosen])
        tracks = tracks_in(made_up_streams(16, 2, 30) if table is None else table, "table")
        findings = findings_of(run_audit(tracks, None, AuditOptions(uses=["casual"], **options)))
        for name, content in findings.files.items():
            (tmp_path / name).write_bytes(content)
        return findings

    return run_with


def test_smoothing_is_not_recommended_since_it_can_be_undone(audit, tmp_path):
    findings = audit([SMOOTHING])
    assert "no pairing within the limits protects" in findings.summary[1]
    row = findings.tables["sweep"].iloc[1]
    assert row["rank1"] >= row["rank1_informed"] > row["rank1_raw_gallery"]
    with pytest.warns(GazelabWarning, match="no pairing"):
        Privatizer(audit=tmp_path)


def test_what_protects_within_the_limit_is_recommended_and_sets_the_slider(audit, tmp_path):
    findings = audit([SMOOTHING, SPATIAL])
    best = findings.tables["pairings"].query("best").iloc[0]
    sweep = findings.tables["sweep"].set_index("mechanism")
    assert f"the recommendation is gaze {best.gaze_mechanism}." in findings.summary[1]
    assert best.gaze_family == "spatial"
    assert sweep.loc[best.gaze_mechanism, "angular_error_deg"] <= 2
    assert f"gaze {best.gaze_mechanism};" in Privatizer(level=100, audit=tmp_path).describe()
    assert "gaze spatial:step_deg=2;" in Privatizer(level=0, audit=tmp_path).describe()


def test_the_sweep_finds_a_setting_just_inside_the_limit(audit):
    findings = audit([Family("gaze", "gaussian", "gaussian:sigma_deg={}", 0.1, 10)])
    chosen = findings.tables["pairings"]["gaze_mechanism"].iloc[1]
    # The mean length of two normal errors is σ √(π / 2), which is 2° at σ = 1.596°.
    assert 1.4 < float(chosen.partition("=")[2]) < 1.596


def test_a_stronger_network_withdraws_the_recommendation(audit, monkeypatch):
    def all_knowing(attack, **_):
        named = [[who == key[0] for who in attack.lineup.people] for key in attack.lineup.probes]
        return np.array([named, named], float)

    monkeypatch.setattr(run, "by_network", all_knowing)
    verdict = audit([SPATIAL], network=True).summary[1]
    assert "no pairing within the limits protects" in verdict
    assert "(network) reaches 100.0%" in verdict


def test_nothing_is_recommended_where_nobody_is_identified_to_begin_with(audit):
    findings = audit([SMOOTHING], made_up_streams(12, 1, 20, effect=0))
    assert "protection cannot be shown" in findings.summary[1]
    assert any("halves" in note for note in findings.notes)
