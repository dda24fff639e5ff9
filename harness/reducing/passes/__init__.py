"""Each module proposes one kind of edit. The search keeps those that are valid, simpler and still fail."""
