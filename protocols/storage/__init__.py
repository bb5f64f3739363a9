"""What a session leaves in its folder: the journal, its records and the corrections."""
