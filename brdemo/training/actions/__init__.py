"""Trainers of the Bridge-Prompt heads."""
