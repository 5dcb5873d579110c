import csv

from brdemo.actions.results import Action, Gap, Recognition

SCRIPT_LABELS = ["倒水 물 붓기", "غسل اليدين", "हाथ धोना", "ล้างมือ", "שטיפה"]


def make_result(video, duration, *actions, **fields):
    """Each of `actions` is (label, start, end), with an optional confidence."""
    return Recognition(video, duration, [Action(*(*action, 0.9)[:4]) for action in actions], **fields)


FIRST_RESULT = make_result(
    "a.mp4",
    60,
    ("groom", 5, 15),
    ("rear", 15, 18, 0.5),
    ("groom", 28, 42),
    ("groom", 50, 56),
    gaps=[Gap(0, 5, 0.9, None), Gap(18, 28, 0.2, None)],
)
SECOND_RESULT = make_result("b.mp4", 40, ("rear", 0, 8), ("groom", 31, 33))


def read_rows(path, *columns):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [tuple(row[column] for column in columns) for row in csv.DictReader(file)]
