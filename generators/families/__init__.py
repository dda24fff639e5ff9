"""One module per kind of model. Each registers functions that build a whole example."""
