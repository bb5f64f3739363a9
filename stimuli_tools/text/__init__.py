"""Text in any script, laid out without a window: the same pixels on screen and in a preview."""

from stimuli_tools.text.layout import Passage, Word, typeset  # noqa: F401
from stimuli_tools.text.lines import TextStyle, paginate  # noqa: F401
