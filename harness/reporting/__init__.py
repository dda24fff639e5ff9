"""The events of a run, the report and exit status that follow from them, and the writers that show it."""
