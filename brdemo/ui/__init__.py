"""The Gradio app: one folder a tab, all over the Python API."""
