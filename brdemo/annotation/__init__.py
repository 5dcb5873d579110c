"""Annotation projects: schema, store and active learning."""
