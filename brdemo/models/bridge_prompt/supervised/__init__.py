"""The supervised head, which is trained on a fixed set of labels."""
