"""One module per operator family. Each registers shape rules and kernels; docs/adding.md shows how."""
