"""Trainers of the RIVRL heads."""
