"""A real Dask scheduler and workers on loopback, and small jobs for them."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from casr_studio.core.errors import InputError
from casr_studio.core.progress import Progress

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Calling:
    """A monitor that hands each report to a function."""

    def __init__(self, report):
        self.report = report


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def cluster(folder, workers=2):
    """Yield the scheduler's address, then the workers' processes and its own."""
    processes, contact = [], folder / "scheduler.json"
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        processes.append(subprocess.Popen(command, cwd=folder, env=environment, **quiet))

    try:
        start("scheduler", "--port", 0, "--scheduler-file", contact)
        wait_for(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        for _ in range(workers):
            start("worker", address, "--nthreads", 1, "--no-nanny", "--local-directory", folder)
        yield address, processes[::-1]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def square(number, monitor):
    monitor.report(Progress("Squaring", 1, 2))
    if number < 0:
        raise InputError(f"{number} is negative.")
    return number**2


def work_until_stopped(folder, monitor):
    (folder / "started").touch()
    try:
        wait_for(lambda: monitor.report(Progress("Working", 0, 1)))
    finally:
        (folder / "stopped").touch()
