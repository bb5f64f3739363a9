"""Attackers: each turns recordings into vectors that lie close for one person."""
