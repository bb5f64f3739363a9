"""What was on the screen in an imported study: its images, their places and its areas."""
