"""A tidy dataset from what other software recorded: ASC, EDF, tables of events or samples, BIDS."""
