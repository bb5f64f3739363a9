"""A study as a whole: its folder and its commands."""

__all__: list[str] = []
