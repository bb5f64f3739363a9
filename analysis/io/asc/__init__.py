"""EyeLink ASC files: the text that edf2asc makes of a recording."""
