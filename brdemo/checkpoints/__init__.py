"""A head on disk: serialisation, migration, model card, registry and publishing."""
