"""The tidy dataset: its columns, its tables in memory, and its folder on disk."""
