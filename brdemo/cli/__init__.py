"""The command-line interface, built with Typer."""
