"""Before anyone comes: stimuli, plans, the preview, power and the checks."""
