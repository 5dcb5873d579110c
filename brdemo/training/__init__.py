"""The training loop, and the trainers of each model."""
