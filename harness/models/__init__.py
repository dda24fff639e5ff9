"""A user's model: loading it, reading its inputs, and running it within limits."""
