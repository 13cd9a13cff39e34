"""The command `ladder-run`."""

import os
import signal
import sys
from pathlib import Path

from . import _native


def main() -> int:
    """The program is to inherit neither of the things that Python changes as it starts."""
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    at_start = Path("/proc/self/environ").read_bytes().split(b"\0")
    os.environb.pop(b"LC_CTYPE", None)
    os.environb.update(
        (b"LC_CTYPE", entry.partition(b"=")[2])
        for entry in at_start
        if entry.startswith(b"LC_CTYPE=")
    )
    return _native.run(sys.argv)
