"""Loads a user's model, finds inputs for it, and computes it on the engine node by node."""
