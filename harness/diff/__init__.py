"""Compares two models of a user's with each other."""
