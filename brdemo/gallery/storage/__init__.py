"""The gallery on disk: its manifest and LanceDB tables. This layer runs no model."""
