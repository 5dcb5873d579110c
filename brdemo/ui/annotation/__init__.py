"""The Teach tab: the annotation editor and its RPC handlers."""
