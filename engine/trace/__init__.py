"""Runs a model of any depth node by node, and keeps every value."""
