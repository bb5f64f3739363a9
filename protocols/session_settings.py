"""The [session] table of study.toml."""

from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from stimuli_tools.common.settings import Settings

Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=40)]


class SessionSettings(Settings):
    """Which tasks make up a session."""

    tasks: tuple[Label, ...] | None = Field(
        None, min_length=1, max_length=50, examples=[["free_viewing", "search"]]
    )
    """Only these run. Without this key, free_viewing and search do."""
    order: Literal["fixed", "random", "counterbalanced"] | None = Field(None, examples=["random"])
    """fixed, random or counterbalanced. Without this key, the tasks that you name above keep
    their order, and free_viewing and search come in random order."""
    groups: tuple[Label, ...] = Field((), max_length=50)
    """If you name any, the operator puts each participant in one: `gazelab run --group`."""
    extensions: tuple[str, ...] = Field((), max_length=100)
    """Python files of your own, which add tasks, features, models, mappings or sections."""

    @model_validator(mode="after")
    def _check_repeats(self) -> Self:
        for key, names in {"tasks": self.tasks or (), "groups": self.groups}.items():
            if len({name.casefold() for name in names}) < len(names):
                raise ValueError(f"{key} has a name twice. List each once.")
        return self
