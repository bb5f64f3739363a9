from dataclasses import replace

import pytest

from tests.made_up import made_up_dataset


@pytest.fixture(scope="session")
def sampled(tmp_path_factory):
    """12 participants who each view 24 images, with planted effects and samples."""
    return made_up_dataset(tmp_path_factory.mktemp("planted"), effect=1.5, rate_hz=120)


@pytest.fixture(scope="session")
def dataset(sampled):
    """The same without samples, which is quicker."""
    return replace(sampled, sample_files={})
