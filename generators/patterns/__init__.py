"""The idioms that optimizers rewrite. Each module registers templates; `idiom` makes near misses of them."""
