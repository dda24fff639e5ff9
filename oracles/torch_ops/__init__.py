"""One module per operator family. Each registers functions that compute a node with torch's own operators."""
