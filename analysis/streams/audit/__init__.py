"""The audit: a sweep of the mechanisms, their pairings, and a recommendation."""
