"""Tests of the study's hypotheses."""
