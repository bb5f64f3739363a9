"""Personalised differential privacy."""
