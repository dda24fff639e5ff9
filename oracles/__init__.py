"""Whatever runs a model, and the worker process around it. Workers import this package without the rest of opdiff."""
