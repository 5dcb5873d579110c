"""Identifies the user and session behind a request."""
