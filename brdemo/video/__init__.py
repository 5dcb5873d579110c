"""Video I/O without torch: discovery, probing, decoding, shot detection, frame transforms and transcoding."""
