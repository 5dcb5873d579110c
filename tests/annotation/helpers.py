"""A BORIS table with two subjects."""

from tests.helpers import write_csv


def write_boris_subjects(path, video_name):
    """The subject `left` shows red from 0 to 4 s, and `right` shows blue from 2 to 5 s."""
    header = ["Observation id", "Subject", "Behavior", "Behavior type", "Time", "Media file name"]
    events = [
        ("left", "red", "START", 0),
        ("right", "blue", "START", 2),
        ("left", "red", "STOP", 4),
        ("right", "blue", "STOP", 5),
    ]
    write_csv(path, header, [("one", *event, video_name) for event in events])
    return path
