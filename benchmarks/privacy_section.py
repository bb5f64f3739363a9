"""CPU time of the privacy section and of preparing a validation study, in one process."""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd

from analysis import load_dataset
from analysis.sections.context import Context
from analysis.sections.privacy import compute as section
from analysis.sections.validation.compute import analyse_validation
from analysis.sections.validation.prepare import prepare_validation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="A study or dataset with a search task.")
    parser.add_argument("--returning", type=int, default=20)
    parser.add_argument("--items", type=int, default=250)
    arguments = parser.parse_args()
    context = Context(load_dataset(arguments.data))
    participants = list(context.search["participant"].unique())
    print(f"{len(participants)} participants, {len(context.search)} search trials")

    start = time.process_time()
    table = section.run(context).tables["privacy"].query("metric == 'accuracy'")
    print(f"Privacy section: {time.process_time() - start:.0f} s")
    print(table.pivot_table("mean", "benchmark", "budgets", sort=False).round(2).to_string())
    print(f"Majority: {table['majority'].iloc[0]:.2f}")

    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        prepare_validation(
            context, participants[: arguments.returning], arguments.items, Path(folder)
        )
        print(f"Preparing the validation study: {time.process_time() - start:.0f} s")
        similarity = analyse_validation(pd.DataFrame(), Path(folder)).tables[
            "validation_similarity"
        ]
    print(similarity.pivot_table("mean", "budgets", "comparison", sort=False).round(2).to_string())


if __name__ == "__main__":
    main()
