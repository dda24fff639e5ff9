"""`opdiff fuzz`: schedules examples, searches them for failures, and shares the time with triage."""
