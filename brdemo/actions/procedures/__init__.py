"""Parse a procedure, which is a list of expected steps, and verify it against a video."""
