"""What a study needs from recognition results: statistics, a report, annotated videos and clips."""
