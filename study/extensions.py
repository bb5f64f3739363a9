"""Reading study.toml, whose ``[session] extensions`` must run before the rest can be checked."""

import os
import sys
from pathlib import Path

from pydantic import BaseModel

from analysis.settings import AnalysisSettings, MeasuringSettings, read_settings
from stimuli_tools.common.errors import warn
from stimuli_tools.common.extensions import Extensions, activate, active_extensions
from stimuli_tools.common.files import PACKAGE_FILE, STUDY_FILE
from stimuli_tools.common.process import warn_of_scripts_in
from stimuli_tools.common.settings import Scale, load_toml
from study.settings import StudySettings


class _Session(BaseModel):
    extensions: tuple[str, ...] = ()


class _Names(BaseModel):
    session: _Session = _Session()


class PlainSettings(BaseModel):
    """The parts of study.toml that bear on data, and can be checked without its extensions."""

    scale: Scale = Scale()
    analysis: MeasuringSettings = MeasuringSettings()


def extension_names(study_file: Path) -> tuple[str, ...]:
    """The files that a study.toml names. Nothing runs."""
    return load_toml(study_file, _Names).session.extensions


def is_study_itself(folder: Path) -> bool:
    """Only a study's own folder runs code. A dataset never does, whatever lies in it."""
    return (folder / STUDY_FILE).is_file() and not (folder / PACKAGE_FILE).exists()


def load_extensions(study: str | os.PathLike[str]) -> list[Path]:
    """Run the Python files that a study names under ``[session] extensions``, and return them.

    What they register holds until another study's files are run. Files that have run, and have
    not changed since, do not run again. Each file's path is printed before it runs.

    Parameters
    ----------
    study
        The study's folder, or its study.toml.

    Returns
    -------
    list of Path
        The files, in the order in which they run.

    Examples
    --------
    >>> import study
    >>> study.load_extensions("my-study")
    []
    """
    file = Path(study) / STUDY_FILE if Path(study).is_dir() else Path(study)
    extensions = Extensions.read(file.parent, extension_names(file))
    if extensions != active_extensions():
        for extension in extensions.files:
            print(f"Running the extension {extension.path}", file=sys.stderr)
        activate(extensions)
    return [extension.path for extension in extensions.files]


def load_study_settings(study_file: Path) -> StudySettings:
    """Run the extensions that a study.toml names, and read it."""
    load_extensions(study_file)
    warn_of_scripts_in(study_file.parent, extension_names(study_file))
    return load_toml(study_file, StudySettings)


def load_without_code(study_file: Path) -> PlainSettings | StudySettings:
    """Read a study.toml, and run none of its extensions."""
    if extension_names(study_file):
        return load_toml(study_file, PlainSettings)
    return load_toml(study_file, StudySettings)


def load_analysis_settings(study_file: Path) -> AnalysisSettings:
    """Read ``[analysis]`` from a study.toml, and run none of its extensions."""
    if extension_names(study_file):
        return read_settings(study_file, AnalysisSettings)
    return load_toml(study_file, StudySettings).analysis


def study_settings_for(named: Path, study_file: Path) -> AnalysisSettings:
    """``[analysis]`` for the folder that the user `named`. A dataset's folder runs no code."""
    if is_study_itself(named):
        return load_study_settings(study_file).analysis
    if names := extension_names(study_file):
        warn(
            f"{study_file} names extensions ({', '.join(names)}), which are not run, because "
            f"{named} is a dataset. To run them, name the study's own folder."
        )
    return load_analysis_settings(study_file)


def copy_extensions(session_folder: Path) -> None:
    """Keep the code that a session runs beside its data. A file changed since is kept as well."""
    extensions = active_extensions()
    for file in extensions.files:
        copy = session_folder / "extensions" / file.path.name
        if copy.exists() and copy.read_bytes() != file.source:
            copy = copy.with_stem(f"{copy.stem}-{extensions.sha256[file.name][:8]}")
        if not copy.exists():
            copy.parent.mkdir(exist_ok=True)
            copy.write_bytes(file.source)
