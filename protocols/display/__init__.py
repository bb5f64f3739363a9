"""What the participant sees and answers with: a real window, or none."""
