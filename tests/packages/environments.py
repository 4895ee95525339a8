"""Installs tilefold as a user would."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def execute(*command, status=0, **options):
    """All that it prints. It must end with `status`."""
    options |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    result = subprocess.run(list(map(str, command)), timeout=3600, **options)
    assert result.returncode == status, result.stdout
    return result.stdout


def pip(*arguments, env=os.environ, **options):
    options["env"] = env | {"PYTHONPATH": ""}  # A build on it would pass for an installed package.
    return execute(
        sys.executable, "-m", "pip", "--disable-pip-version-check", *arguments, **options
    )


def wheel():
    [path] = (ROOT / "dist").glob("tilefold-*.whl")
    return path
