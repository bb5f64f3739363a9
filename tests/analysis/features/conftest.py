import pytest

from tests.made_up import made_up_dataset


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    return made_up_dataset(tmp_path_factory.mktemp("study"), participants=4, trials=8, rate_hz=100)
