"""Metrics, baselines, ablations and cross-validation."""
