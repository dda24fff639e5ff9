"""One session serves fuzz, check and pytest alike: it hands out work, and records what comes back."""
