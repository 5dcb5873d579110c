"""Action recognition: `Recognizer`, decoding, procedure checks, result classes and export."""
