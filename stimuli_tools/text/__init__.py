"""Text in any script, laid out without a window: the same pixels on screen and in a preview."""

from stimuli_tools.text.layout import Passage, TextStyle, Word, paginate, typeset  # noqa: F401
