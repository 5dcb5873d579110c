"""Use cases that the tabs and endpoints share."""
