"""The connection to a gallery's LanceDB database."""

import os
from datetime import timedelta
from pathlib import Path
from typing import Any

from brdemo.gallery.storage.working_copy import get_tables_directory


def connect_database(gallery_directory: Path) -> Any:
    """Return a LanceDB connection to the tables that the current thread uses for `gallery_directory`."""
    os.environ.setdefault("LANCEDB_LOG", "error")  # Read by LanceDB on import.
    import lancedb

    # Without a consistency interval, a running app would never see rows that `brdemo index` adds.
    return lancedb.connect(get_tables_directory(gallery_directory), read_consistency_interval=timedelta(0))
