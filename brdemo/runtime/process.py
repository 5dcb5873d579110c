"""Process-wide settings. The app and the CLI apply them, and importing brdemo as a library does not."""

import atexit
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def configure_process() -> None:
    """Make idle OpenMP threads sleep instead of spinning. Call it before torch is imported."""
    # With spinning, inference takes twice as long when another program, such as a browser, competes for a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@contextmanager
def skip_interpreter_teardown() -> Iterator[None]:
    """If the block raises `SystemExit`, run the atexit handlers and then exit without interpreter teardown.

    Finalising torch's modules takes about a second, which is 27% of a cached search.
    """
    exit_code = None

    @atexit.register  # Handlers run in reverse order, so this one runs after those that the block registers.
    def exit_immediately() -> None:
        if isinstance(exit_code, int):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(exit_code)

    try:
        yield
    except SystemExit as system_exit:
        exit_code = system_exit.code
        raise
