"""Rerun the accuracy benchmark, and rewrite its tables and plot in docs/.

    FLUENT_ROM_DATA=... python benchmarks/accuracy.py [--only WORD ...] [--cores 0 1]

It takes about 70 minutes on two cores. Each result is kept beside the flows (see flows.py), so a
second call goes on where the first ended; delete them to start anew.
"""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from queue import SimpleQueue

from accuracy_pages import plot, write_tables
from accuracy_plan import TABLES, Row
from flows import folder
from trials import PROTOCOLS

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"


def run(row: Row, seed: int, cores: list[int]) -> None:
    if row.path(seed).exists():
        return
    words = [sys.executable, HERE / "trial.py", row.protocol, row.contender, row.budget, seed]
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(len(cores)))
    pin = partial(os.sched_setaffinity, 0, cores) if hasattr(os, "sched_setaffinity") else None
    done = subprocess.run(
        list(map(str, words)),
        capture_output=True,
        text=True,
        env=os.environ | threads,
        preexec_fn=pin,
    )
    if done.returncode:
        print(f"{row} failed:\n{done.stderr[-2000:]}", flush=True)
        return
    result = json.loads(done.stdout.splitlines()[-1])
    row.path(seed).parent.mkdir(exist_ok=True)
    row.path(seed).write_text(json.dumps(result), encoding="utf-8")
    errors = ", ".join(f"{name} {100 * error:.3g}" for name, error in result["errors"].items())
    print(f"{row.path(seed).stem}: {result['seconds']:.0f} s, {errors}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="*", help="run just the results with such a word in their name"
    )
    parser.add_argument("--cores", nargs="+", type=int, default=[0, 1])
    options = parser.parse_args()
    jobs = {
        row.path(s): (row, s) for rows in TABLES.values() for row in rows for s in range(row.seeds)
    }
    if options.only is not None:
        jobs = {path: jobs[path] for word in options.only for path in jobs if word in path.stem}
    free: SimpleQueue[int] = SimpleQueue()
    for core in options.cores:
        free.put(core)

    def on_a_free_core(job: tuple[Row, int]) -> None:
        run(*job, [core := free.get()])
        free.put(core)

    for row, seed in jobs.values():
        folder(PROTOCOLS[row.protocol].flow)
        if row.cores == len(options.cores) > 1:
            run(row, seed, options.cores)
    with ThreadPoolExecutor(len(options.cores)) as pool:
        list(pool.map(on_a_free_core, [job for job in jobs.values() if job[0].cores == 1]))
    write_tables(DOCS / "benchmarks.md")
    plot(DOCS / "images" / "accuracy.png")


if __name__ == "__main__":
    main()
