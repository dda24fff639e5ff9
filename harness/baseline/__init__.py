"""Failures, the cases that record them, and the one matcher that says "known"."""
