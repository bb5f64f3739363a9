"""Where people looked."""
