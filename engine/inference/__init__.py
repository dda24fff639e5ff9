"""Shape inference, and what the shape rules share."""
