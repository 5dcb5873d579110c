"""Helpers shared by the tests of action export."""

import csv
import io


def parse_csv(text):
    """Return the rows of `text`, without its byte order mark."""
    return list(csv.reader(io.StringIO(text.removeprefix("\ufeff"))))
