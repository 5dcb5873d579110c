"""Decode per-frame predictions into a timeline of segments."""
