"""From a recorded failure to its causes: isolate, reduce, confirm, generalize."""
