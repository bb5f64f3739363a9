"""Power curves, for `gazelab power`."""
