"""Free viewing."""

from pydantic import Field

from protocols.tasks.base import Task
from protocols.trial import Trial


class FreeViewing(Task):
    """Free viewing: a fixation check, one image, and a rating of it."""

    instructions: tuple[str, ...] = (
        "Look at the dot until an image appears. Then look at the image as you like.\n\n"
        "Afterwards, rate it with a number key or a click.",
    )
    """The pages before the task."""
    viewing_s: float = Field(5.0, gt=0)
    """How long the image is shown."""

    def present(self, trial: Trial) -> None:
        trial.check_fixation()
        trial.show_stimulus(self.viewing_s)
        trial.ask_rating()
