"""``gazelab check --hardware``: a short recording on the lab's tracker, and what it shows."""
