"""Reading what lies under ``sessions/``: the inventory, the status and the tidy rows."""
