"""Putting a study right: corrections, merges and withdrawals."""
