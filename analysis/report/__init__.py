"""The page, the blocks that a section draws on it, its style, and the folder of results."""

import lazy_loader

__all__ = ["Finding", "Heading", "Paragraph", "Plot", "Table"]

__getattr__, __dir__, _ = lazy_loader.attach(__name__, submod_attrs={"blocks": __all__})
