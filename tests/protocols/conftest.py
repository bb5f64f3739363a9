import pytest

from tests.protocols.eyelink_lab import EyeLinkLab


@pytest.fixture
def lab(study, gazelab, monkeypatch):
    return EyeLinkLab(study, gazelab, monkeypatch)
