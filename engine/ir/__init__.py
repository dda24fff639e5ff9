"""Models as values: dtypes, symbolic dims, graphs, operator signatures, and their protobuf form."""
