"""What Gradio leaves to us: cancelling, errors, serving videos, temporary files, shutting down and ZeroGPU."""
