"""Reading users' own images, their labels and their areas."""
