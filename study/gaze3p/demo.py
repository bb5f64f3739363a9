"""A whole simulated study, up to the point where it can be analysed."""

from collections.abc import Callable
from pathlib import Path

from analysis.models.settings import PredictionSettings
from analysis.privacy.settings import PrivacySettings
from analysis.settings import AnalysisSettings
from protocols.gaze3p.settings import Gaze3PTasks
from protocols.gaze3p.tasks import FreeViewing, Search
from protocols.gaze3p.validation_settings import ValidationSettings
from stimuli_tools.catalogue import CATALOGUE_FILE
from stimuli_tools.common.errors import GazelabError, InputError
from stimuli_tools.common.workers import Workers
from stimuli_tools.gaze3p.design import Design
from stimuli_tools.gaze3p.prepare import prepare_synthetic
from stimuli_tools.gaze3p.validation_items import ITEMS_FILE
from study.exporting import export_study
from study.folder import STUDY_FILE, Study
from study.gaze3p import validation
from study.running.simulation import simulate_cohort
from study.sessions.inventory import read_sessions
from study.settings import StudySettings
from study.templates import create_study

SETTINGS = StudySettings(
    title="gazelab demo",
    # Half of the paper's blocks, and fewer trials, to save time and disk.
    design=Design(blocks=Design().blocks[:2]),
    tasks=Gaze3PTasks(
        free_viewing=FreeViewing(trials=40, practice_trials=1, attention_checks=2),
        search=Search(trials=24, practice_trials=1, attention_checks=2),
    ),
    # Smaller models and fewer runs than a real study's, to save time. The report says so.
    analysis=AnalysisSettings(
        prediction=PredictionSettings(forest_trees=20, transformer_epochs=3),
        privacy=PrivacySettings(repeats=4),
    ),
    validation=ValidationSettings(participants=5, items=10),
)
RATE_HZ = 250


def build_demo(
    root: Path, participants: int, workers: Workers, tell: Callable[[str], None]
) -> None:
    """Do whichever steps an earlier demo in `root` has not done."""
    study = Study(root) if (root / STUDY_FILE).exists() else create_study(root, SETTINGS)
    settings = study.settings
    if settings.title != SETTINGS.title:
        raise InputError(
            f"{root} holds a study of your own, which the demo leaves alone. Name a new folder."
        )
    if not (study.stimuli / CATALOGUE_FILE).exists():
        needs, area = settings.task_needs(), study.rig.calibrated_area
        prepare_synthetic(study.stimuli, settings.design, needs, area, settings.seed, workers)
    complete = sum(session.ended is not None for session in read_sessions(study))
    simulate_cohort(study, max(0, participants - complete), rate_hz=RATE_HZ, workers=workers)
    export_study(study, workers)
    try:
        if not (study.validation / ITEMS_FILE).exists():
            validation.prepare(study, (), 0, workers)
        validation.simulate(study)
    except GazelabError as error:
        tell(f"Skipped the validation study: {error}")
