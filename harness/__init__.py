"""Judging, reducing, saving and reporting, and the command line that drives them."""
