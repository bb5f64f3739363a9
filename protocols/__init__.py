"""What a participant goes through."""

__all__: list[str] = []
