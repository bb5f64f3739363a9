"""``gazelab release``: publishing one statistic under differential privacy."""
