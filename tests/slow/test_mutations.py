"""The tests must fail when a central component is broken on purpose."""

import os
import subprocess
import sys

import pytest

from tests.helpers import ROOT
from tests.slow.mutations import MUTATIONS

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", MUTATIONS)
def test_mutation_fails_an_assertion(name):
    _, test_path = MUTATIONS[name]
    command = [sys.executable, "-m", "pytest", "-xq", "-m", "not slow", "-p", "tests.slow.mutations", test_path]
    environment = os.environ | {"BRDEMO_TEST_MUTATION": name}
    process = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert "1 failed" in process.stdout and "AssertionError" in process.stdout, process.stdout
