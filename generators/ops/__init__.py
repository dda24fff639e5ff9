"""One module per operator family. Each registers functions that draw one valid node."""
