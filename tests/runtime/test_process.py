import subprocess
import sys

SCRIPT = """
import atexit, sys
from brdemo.runtime.process import skip_interpreter_teardown

class Finalized:
    def __del__(self):
        print("finalized")

instance = Finalized()
with skip_interpreter_teardown():
    atexit.register(print, "handler")
    print("result")
    {last_statement}
"""


def run_script(last_statement):
    command = [sys.executable, "-c", SCRIPT.format(last_statement=last_statement)]
    process = subprocess.run(command, capture_output=True, text=True)
    return process.returncode, process.stdout.splitlines(), process.stderr


def test_exit_skips_teardown_but_keeps_exit_code_output_and_handlers():
    assert run_script("sys.exit(3)") == (3, ["result", "handler"], "")


def test_unhandled_exception_exits_normally():
    exit_code, lines, stderr = run_script("1 / 0")
    assert (exit_code, lines) == (1, ["result", "handler", "finalized"]) and "ZeroDivisionError" in stderr
