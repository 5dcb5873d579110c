"""What is said in a video: subtitles, transcription, and matching a query against the words."""
