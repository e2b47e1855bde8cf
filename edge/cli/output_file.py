"""The file that a command is told to write."""

import os
from pathlib import Path

from edge.errors import EarshotError


def check_writable(path: Path) -> None:
    """Call it before long work, which would otherwise be lost."""
    if path.is_dir() or not os.access(path.absolute().parent, os.W_OK):
        raise EarshotError(f"{path}: cannot write there; check the folder and its permissions")
