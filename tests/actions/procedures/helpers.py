"""Helpers shared by the procedure tests."""


def get_status_initials(report):
    """Return the first letter of each step's status: done, missed, repeated, out of order or unsure."""
    return "".join(step.status[0] for step in report.steps)
