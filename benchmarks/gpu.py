"""The paper's protocol for 15 s on a GPU, beside 300 s on the CPU.

FLUENT_ROM_DATA=... python benchmarks/gpu.py [DEVICE]

Each fit has a process of its own, so its time includes starting Python, torch and the device.
"""

import json
import subprocess
import sys
from pathlib import Path

from flows import folder
from trial import FIELDS
from trials import PAPER

if __name__ == "__main__":
    folder(PAPER.flow)
    gpu = sys.argv[1] if len(sys.argv) > 1 else "cuda"
    for device, budget in ((gpu, "15"), ("cpu", "300")):
        trial = [Path(__file__).with_name("trial.py"), "paper", "respinn", budget, "0", device]
        result = json.loads(subprocess.check_output([sys.executable, *trial]))
        errors = ", ".join(f"{100 * result['errors'][name]:.2g}" for name in FIELDS)
        print(f"{device}: u, v, p within {errors} % after {result['seconds']:.0f} s", flush=True)
