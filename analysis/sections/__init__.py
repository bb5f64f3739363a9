"""The report's sections, one folder each, and what runs them."""
