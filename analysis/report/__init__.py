"""The report, which draws the tables that the analyses return."""
