"""Worker jobs that fail as a decoder can. Worker processes import this module, so it must not import torch."""

import ctypes
import os
import sys
import threading
import time

from brdemo.video import probe


def crash(path):
    yield os.getpid()
    ctypes.string_at(0)


def hang(path):
    yield os.getpid()
    sum(range(10**15))  # Holds the GIL.


def describe_worker(path):
    yield os.getpid(), "torch" in sys.modules


def probe_or_fail(path):
    if fault := {"crashes": crash, "hangs": hang}.get(path.stem):
        list(fault(path))
    yield from probe._probe_in_worker(path)


def raise_unexpected_error(path):
    yield {}["missing key"]


def deadlock(path):
    yield os.getpid()
    threading.Event().wait()


def wait_for_file(path):
    yield os.getpid()
    while not path.exists():
        time.sleep(0.01)
    yield "finished"
