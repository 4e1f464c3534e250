"""Fit the exact wake in a process of its own: MODEL.rom [the rank that dies, once it trains]."""

import os
import sys
from pathlib import Path

import numpy as np
from solutions import SMALL, wake_case

import fluent_rom as fr
from fluent_rom.rom import checkpoint

TIMES = np.arange(25) * 0.19
OPTIONS = {"method": SMALL, "samples": 40, "steps": 300}


def main(path, doomed=None):
    def progress(state, done):
        if doomed == os.environ.get("RANK", "0") and Path(f"{path}.checkpoint").exists():
            os._exit(9)

    checkpoint.EVERY = 0.5
    options = OPTIONS | ({"steps": 10**6} if doomed else {})
    try:
        model = fr.fit(
            wake_case(TIMES), checkpoint=f"{path}.checkpoint", progress=progress, **options
        )
    except fr.InputError as error:
        sys.exit(str(error))
    if model:
        model.save(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
