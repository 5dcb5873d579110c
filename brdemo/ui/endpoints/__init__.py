"""The API for `gradio_client` and MCP. A method's name, parameters and docstring are its endpoint's public schema."""
