import pandas as pd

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
