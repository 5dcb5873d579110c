"""File system, table, text, progress and decoding utilities."""
