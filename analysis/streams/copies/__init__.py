"""Privatised and synthetic copies of the user's files, with nothing raw left in them."""
