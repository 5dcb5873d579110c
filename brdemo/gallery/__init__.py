"""The gallery, a searchable index of videos: indexing, search and export, on top of `storage`."""
