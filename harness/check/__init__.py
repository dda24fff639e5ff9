"""`opdiff check`: judges a model that a user brings, piece by piece."""
