"""The zero-shot head, which accepts any labels."""
