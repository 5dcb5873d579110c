"""The intermediate outputs of Bridge-Prompt behind a `Recognition`."""
