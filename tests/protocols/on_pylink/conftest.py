import pytest

from protocols.clock import VirtualClock
from tests.protocols.on_pylink.core import answering
from tests.protocols.on_pylink.eyelink_lab import EyeLinkLab
from tests.protocols.on_pylink.host import Host


@pytest.fixture
def clock():
    return VirtualClock()


@pytest.fixture
def host(clock):
    with answering(Host(clock)) as host:
        yield host


@pytest.fixture
def lab(study, gazelab, host, monkeypatch):
    return EyeLinkLab(study, gazelab, host, monkeypatch)
