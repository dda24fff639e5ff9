"""Listeners that show or store a run. They read its report and change nothing."""
