"""Adapting the pretrained heads to another backbone, without training data."""
