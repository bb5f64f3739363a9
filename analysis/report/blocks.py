"""The pieces that a report is made of. All their text is escaped when the page is written."""

from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Heading:
    """The title of a part of a section."""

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


Block = Heading | Paragraph | Table | Plot
