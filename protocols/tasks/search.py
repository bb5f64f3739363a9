"""Search in a collage."""

from typing import ClassVar

from pydantic import Field

from protocols.tasks.base import Task
from protocols.trial import Trial


class Search(Task):
    """Search: a cue, a fixation check, a click in a 2x2 collage, and a rating of the target."""

    images_per_trial: ClassVar[int] = 4

    instructions: tuple[str, ...] = (
        "First you read what to look for. Then look at the dot until four images appear, and "
        "click the one that matches, as soon as you find it.\n\n"
        "Afterwards, rate that image with a number key or a click.",
    )
    """The pages before the task."""
    cue_text: str = "Find the image that shows"
    cue_s: float = Field(2.0, gt=0)
    """How long the cue is shown."""
    timeout_s: float = Field(10.0, gt=0)
    """Without a click in this time, the trial goes on to the rating and is marked."""

    def present(self, trial: Trial) -> None:
        trial.show_cue(self.cue_text, self.cue_s)
        trial.check_fixation()
        found = trial.show_stimulus(self.timeout_s, until_click=True)
        trial.values["timed_out"] = found is None
        trial.values["correct"] = found is not None and found.placement.is_target
        if found is not None:
            trial.values |= {
                "search_rt_ms": round(found.rt_ms, 1),
                "click_x_px": round(found.click.x_px, 1),
                "click_y_px": round(found.click.y_px, 1),
                "clicked_image": found.placement.image,
            }
        # The target is shown again, so that it is what gets rated even after a wrong click.
        trial.ask_rating(show_target=True)
