"""Runs an example on a target, gives the verdict, and says who is to blame."""
