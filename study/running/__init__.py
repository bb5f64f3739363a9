"""From the checks and the plan to a finished session, in the lab or simulated."""
