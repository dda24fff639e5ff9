"""Makes a failing example smaller while it goes on failing alike."""
