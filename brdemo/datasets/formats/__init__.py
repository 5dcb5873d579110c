"""Parsers for the annotation formats of labelling tools."""
