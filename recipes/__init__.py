"""Scripts that rebuild the pretrained heads, their model cards and the int8 statistics."""
