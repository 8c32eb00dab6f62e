import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import poseclust


@pytest.fixture
def spawn():
    """Start Python with this poseclust. Whatever still runs at the end of the test is killed."""
    started = []

    def start(*arguments, **environment):
        environment = os.environ | {"PYTHONPATH": str(Path(poseclust.__file__).parents[1])} | environment
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        # A run in the background ignores Ctrl-C, and its children would inherit that.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        started.append(subprocess.Popen([sys.executable, *arguments], env=environment, **pipes))
        signal.signal(signal.SIGINT, before)
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def python(spawn):
    """Run Python to its end, and return what it printed."""

    def run(*arguments, **environment):
        process = spawn(*arguments, **environment)
        printed, messages = process.communicate()
        assert process.returncode == 0, messages.decode()
        return printed.decode().strip()

    return run
