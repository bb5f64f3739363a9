import pytest

from analysis import trial_table
from stimuli_tools.common.errors import InputError


def test_a_folder_in_place_of_a_dataset_is_explained():
    with pytest.raises(InputError, match="load_dataset"):
        trial_table("data")
