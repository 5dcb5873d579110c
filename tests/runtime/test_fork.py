"""Each test forks from a new interpreter, so that threads left by earlier tests cannot affect the child."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import pytest

from brdemo.errors import BrdemoError, ModelError
from brdemo.runtime.fork import run_in_fork
from brdemo.utils.progress import no_progress

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs os.fork")


def fork_from_new_interpreter(function):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(run_in_fork, function, "Training", no_progress).result()


def raise_model_error(progress):
    raise ModelError("diverged")


def exit_without_result(progress):
    os._exit(9)


def test_child_exception_is_raised_in_parent():
    with pytest.raises(ModelError, match="diverged"):
        fork_from_new_interpreter(raise_model_error)


def test_child_exit_without_result_raises():
    with pytest.raises(BrdemoError, match="Training was killed"):
        fork_from_new_interpreter(exit_without_result)
