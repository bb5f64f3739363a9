"""Tests of the study's questions."""
