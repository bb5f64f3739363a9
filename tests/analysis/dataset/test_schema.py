from pathlib import Path

import pandas as pd

from analysis import area_table, load_dataset
from analysis.dataset.tables import Dataset, DatasetInfo, conform


def test_ratings_are_whole_unless_one_has_a_fraction():
    assert conform("trials", pd.DataFrame({"rating": [1.0, None]}))["rating"].dtype == "Int64"
    assert list(conform("trials", pd.DataFrame({"rating": [1, 2.7]}))["rating"]) == [1, 2.7]


def test_a_users_column_of_format_1_keeps_its_values_under_a_name_that_is_ours_now():
    def opened(visits):
        tables = {"trials": pd.DataFrame({"visit": visits})}
        return Dataset.from_tables(DatasetInfo(format_version=1), tables).trials

    assert list(opened([1, 2])["visit"]) == [1, 2]
    assert list(opened(["before", "after"])["var_visit"]) == ["before", "after"]


def test_a_stored_dataset_of_format_2_opens():
    dataset = load_dataset(Path(__file__).parents[2] / "formats/dataset")

    assert (list(dataset.trials["rating"]), dataset.info.rating_of) == ([2.5, 40], "liking")
    assert dataset.messages["text"].str.startswith("!V IAREA").sum() == 2
    assert area_table(dataset)[["trial", "aoi", "fixation_count"]].to_numpy().tolist() == [
        [1, "first", 1],
        [2, "none", 0],
    ]
