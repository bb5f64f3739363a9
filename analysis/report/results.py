"""A folder of results, which may also hold files of the user's."""

from contextlib import AbstractContextManager
from pathlib import Path

from stimuli_tools.common.files import files_in as files_in
from stimuli_tools.common.outputs import Output


def results_in(folder: Path) -> Output:
    return Output(folder, "results")


def replacing_results(folder: Path) -> AbstractContextManager[Path]:
    """Yield an empty folder, whose files replace the results in `folder` only if all goes well."""
    return results_in(folder).replacing()


def untouched_results(folder: Path) -> set[str]:
    """The files in `folder` that are still as gazelab wrote them."""
    return results_in(folder).untouched()
