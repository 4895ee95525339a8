"""The `tilefold` that pip writes. The command itself stays in the package, by its library."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which would be inherited.
    os.execv(Path(__file__).parent / "bin" / "tilefold", ["tilefold", *sys.argv[1:]])
