"""The state of a long training on disk, so that a killed fit can go on."""

import hashlib
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from fluent_rom.flow.errors import InputError
from fluent_rom.rom.problem import Problem
from fluent_rom.rom.store import read_file, write_file

EVERY = 30.0  # seconds


class Checkpoint:
    """`stages[i]` holds the networks of a fit's stage i, and the share of their training left."""

    def __init__(self, path: Path | None, problems: Sequence[Problem], options: object) -> None:
        digest = hashlib.sha256(repr(options).encode())
        for problem in problems:
            digest.update(problem.training.values.tobytes())
        self.path, self.fingerprint = path, digest.hexdigest()
        self.stages: list[dict[str, Any]] = [{} for _ in problems]
        self.written = self.started = time.monotonic()

    def resume(self) -> float:
        """Take up what is on disk, if anything is. Returns the seconds that it had cost."""
        if self.path is None or not self.path.exists():
            return 0.0
        try:
            content = read_file(self.path)
            same, self.stages = content["fingerprint"] == self.fingerprint, content["stages"]
        except (SafetensorError, LookupError, ValueError):
            raise InputError(f"{self.path} is no checkpoint. Leave out --resume.") from None
        if not same:
            raise InputError(
                f"{self.path} belongs to other data, options or cores. Repeat the command that "
                "wrote it, or leave out --resume to start anew."
            )
        self.started -= content["seconds"]
        return content["seconds"]

    @property
    def due(self) -> bool:
        return self.path is not None and time.monotonic() > self.written + EVERY

    def write(self, notes: list[str]) -> None:
        """A full disk costs the checkpoints, and not the training."""
        self.written = time.monotonic()
        content = {"fingerprint": self.fingerprint, "seconds": self.written - self.started}
        try:
            if self.path:
                write_file(self.path, content | {"stages": self.stages}, ())
        except (InputError, OSError):
            notes.append(f"No checkpoint could be written to {self.path}.")
            self.path = None
