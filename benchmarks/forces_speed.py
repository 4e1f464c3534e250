"""Time `forces` on one snapshot beside PyVista merely opening it.

    python benchmarks/forces_speed.py CASE.cas.h5 DATA.dat.h5

Each figure is the least CPU time and peak memory of three fresh processes, with the files in the
system's cache. "Process" counts the start of Python and the imports, and "call" does not.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

REPEATS = 3
# For each contender: its imports, and the work.
CONTENDERS = {
    "fluent-rom forces": (
        "from fluent_rom.cli import main",
        "assert main(['forces', folder]) == 0",
    ),
    "forces(open_case(folder))": (
        "from fluent_rom import forces, open_case",
        "assert forces(open_case(folder))['cd'].notna().all()",
    ),
    "pyvista.read": (
        "import pyvista, vtkmodules.vtkIOFLUENTCFF",
        "assert pyvista.read(folder + '/run.cas.h5')[0].cell_data",
    ),
}
SCRIPT = """
import sys, time
folder = sys.argv[1]
{imports}
start = time.process_time()
{work}
end = time.process_time()
try:
    import resource
    peak = resource.getrusage(0).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
except ImportError:
    peak = 0
print([end, end - start, peak])
"""


def measure(imports: str, work: str, folder: str) -> list[float]:
    command = [sys.executable, "-c", SCRIPT.format(imports=imports, work=work), folder]
    runs = [subprocess.check_output(command, text=True) for _ in range(REPEATS)]
    figures = [json.loads(output.splitlines()[-1]) for output in runs]
    return [min(column) for column in zip(*figures, strict=True)]


def main(case: str, data: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        # PyVista finds the data only under the case's own stem.
        shutil.copy(case, Path(folder, "run.cas.h5"))
        shutil.copy(data, Path(folder, "run.dat.h5"))
        results = {name: measure(*code, folder) for name, code in CONTENDERS.items()}
    peer = results["pyvista.read"]
    print(f"{'':28}{'process':>10}{'ratio':>7}{'call':>10}{'ratio':>7}{'memory':>10}")
    for name, (process, call, peak) in results.items():
        print(
            f"{name:28}{process:8.2f} s{process / peer[0]:7.2f}"
            f"{call:8.2f} s{call / peer[1]:7.2f}{peak:7.0f} MB"
        )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
