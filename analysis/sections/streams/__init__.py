"""The report of a stream audit."""
