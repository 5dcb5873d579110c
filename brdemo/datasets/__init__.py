"""Label lists, annotation and caption files, and the demo videos."""
