"""What every trial is made of."""
