"""Folders that ship with the package."""

from pathlib import Path


def bundled(name: str) -> Path:
    """The folder `udf` or `sample_cases`: in the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parent
    return package / name if (package / name).is_dir() else package.parent / name
