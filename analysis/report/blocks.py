"""The pieces that a report is made of. All their text is escaped when the page is written."""

from dataclasses import dataclass
from typing import Self

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Heading:
    """The title of a part of a section, which is folded unless a finding links to its figure."""

    text: str


@dataclass(frozen=True)
class Paragraph:
    """Running text."""

    text: str


@dataclass(frozen=True)
class Table:
    """A table as it is shown. Long ones are cut short, and point to their CSV file."""

    name: str
    """The stem of the CSV file that holds it. One that no analysis saved is saved as shown."""
    rows: pd.DataFrame
    caption: str
    folded: bool = False


@dataclass(frozen=True)
class Plot:
    """A figure, which is embedded in the page and saved as ``figures/<name>.svg``."""

    name: str
    figure: Figure
    caption: str


class Finding(str):
    """A sentence for the top of the report, with what the page needs to place it.

    As text, it is the sentence and its caveat. `figure` is the name of the `Plot` that shows it.
    A `minor` finding is folded away.

    Examples
    --------
    >>> from analysis.report import Finding
    >>> Finding("Faces drew most looks.", figure="mean_dwell", caveat="Only six images had one.")
    'Faces drew most looks. Only six images had one.'
    """

    text: str
    figure: str
    caveat: str
    minor: bool

    def __new__(cls, text: str, *, figure: str = "", caveat: str = "", minor: bool = False) -> Self:
        self = super().__new__(cls, f"{text} {caveat}".rstrip())
        self.text, self.figure, self.caveat, self.minor = text, figure, caveat, minor
        return self


Block = Heading | Paragraph | Table | Plot
