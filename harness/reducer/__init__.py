"""Makes a failing example small. Edits propose; the engine vets each for validity, and the target for failure."""
