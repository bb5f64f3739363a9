"""Where everything lies in a study folder, or beside a dataset that has no study."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from analysis.settings import AnalysisSettings
from stimuli_tools.common.cache import Cache
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import load_toml
from study.settings import Rig, StudySettings

STUDY_FILE = "study.toml"
RIG_FILE = "rig.toml"
PREDICTIONS_FILE = "predicted_levels.csv"


@dataclass(frozen=True)
class Workspace:
    """The places that the commands on a dataset use."""

    data: Path
    results: Path
    cache: Cache
    ledger: Path
    """The privacy ledger, which cannot be made again and so lies outside data and results."""
    settings: AnalysisSettings


class Study:
    """An existing study folder. Its settings are read when first needed."""

    def __init__(self, root: Path) -> None:
        if not (root / STUDY_FILE).is_file():
            raise InputError(
                f"{root} is not a study: it has no {STUDY_FILE}. Make one with `gazelab init`."
            )
        self.root = root
        self.stimuli = root / "stimuli"
        self.sessions = root / "sessions"
        self.validation = root / "validation"
        self.validation_sessions = root / "validation-sessions"
        self.data = root / "data"
        self.results = root / "results"
        self.power = root / "power"
        self.ledger = root / "ledger"
        self.cache = Cache(root / "cache")

    @cached_property
    def settings(self) -> StudySettings:
        return load_toml(self.root / STUDY_FILE, StudySettings)

    @cached_property
    def rig(self) -> Rig:
        return load_toml(self.root / RIG_FILE, Rig)


def find_study(path: Path) -> Study | None:
    """The study that a DATA argument names, by its own folder or by its data folder."""
    whole = path.resolve()
    if whole.name == "data" and (whole.parent / STUDY_FILE).is_file():
        return Study(whole.parent)
    return Study(path) if (path / STUDY_FILE).is_file() else None


def find_workspace(path: Path, settings_file: Path | None = None) -> Workspace:
    """Resolve a DATA argument: a study, a study's data folder, or a dataset by itself."""
    chosen = load_toml(settings_file, StudySettings).analysis if settings_file else None
    if study := find_study(path):
        settings = chosen or study.settings.analysis
        return Workspace(study.data, study.results, study.cache, study.ledger, settings)
    ledger = Path(f"{path.resolve()}-ledger")
    cache = Cache(path / "cache")
    return Workspace(path, path / "results", cache, ledger, chosen or AnalysisSettings())
