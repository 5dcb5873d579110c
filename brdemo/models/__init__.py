"""The two papers' models, without training code."""
