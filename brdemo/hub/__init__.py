"""Downloading from the Hugging Face Hub, and uploading to it."""

from brdemo.hub.timeouts import clamp_timeouts

clamp_timeouts()
