"""Time every command on files, and its Python call, beside a peer or the raw bytes.

    xvfb-run python benchmarks/speed.py [PATTERN ...]
    python benchmarks/speed.py floors

Each run is a fresh process. Results are kept, so the first form runs only what is missing; with
patterns such as "score *" or "* 1m-1-text" it repeats just those. It prints docs/speed.md's tables.
The second gives wall times on a million cells. `speed_inputs.py` says where the inputs go.
"""

import json
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from flows import HOME

HERE = Path(__file__).parent
RESULTS, SCRATCH = HOME / "speed.json", HOME / "outputs"
BUDGET = 60
SERIES = ("17k-50", "17k-500", "100k-50", "1m-50", "1m-50-poly")
FORMATS = ("binary", "text", "gz", "export", "vtk", "ensight", "cgns")
SMALL = tuple(f"17k-50-{name}" for name in FORMATS)
LARGE = ("1m-1", "1m-1-poly", *(f"1m-1-{name}" for name in FORMATS))
WITH_CALLS = ("17k-50", "1m-1", "ellipses")  # elsewhere a call takes what its command does
GROWTH = ("100k-50", "1m-50"), ("17k-50", "17k-500")
CASE, MODEL = "fr.open_case(source)", "fr.load_model(model)"
SCRIPT = """
import json, os, sys, time
started, source, model, out = float(sys.argv[1]), *sys.argv[2:]
sys.path.insert(0, {here!r})
import speed_peers as peer
figures = {{}}
{imports}
before = time.process_time()
{work}
figures |= dict(cpu=time.process_time(), call=time.process_time() - before, peak=peer.peak())
print("\\n" + json.dumps(figures | dict(wall=time.time() - started)))
"""
LIBRARY = """
import fluent_rom as fr
from fluent_rom.write.formats import write
fr.open_case, fr.load_model
"""
AT_TRAINING = """
def progress(state, done):
    if "raining" in state:
        figures.setdefault("start_cpu", time.process_time())
        figures.setdefault("start_wall", time.time() - started)
"""
WATCHED_BAR = """
from contextlib import nullcontext
import fluent_rom.cli.fitting
fluent_rom.cli.fitting.progress_bar = lambda: nullcontext(progress)
"""
EACH_SNAPSHOT = """
def timed(snapshots):
    for snapshot in snapshots:
        yield snapshot
        stamps.append((time.process_time(), time.time()))
for suffix in "pvd", "vtkhdf":
    stamps = []
    write(fr.load_model(model), f"{out}/x.{suffix}", [50, 51, 52, 53, 54, 55], progress=timed)
    figures[suffix] = [(last - first) / 5 for first, last in zip(stamps[0], stamps[-1])]
"""


@dataclass(frozen=True)
class Job:
    """A command line, its Python call, and the function of `speed_peers` to hold it against."""

    name: str
    command: str
    call: str
    peer: str
    inputs: tuple[str, ...] = SERIES


def converting(suffix: str, peer: str, inputs: tuple[str, ...]) -> Job:
    call = f"write({CASE}, out + '/x.{suffix}')"
    return Job(f"convert .{suffix}", f"convert SOURCE -o OUT/x.{suffix}", call, peer, inputs)


def predicting(suffix: str, inputs: tuple[str, ...]) -> Job:
    call = f"write({MODEL}, out + '/x.{suffix}')"
    return Job(f"predict .{suffix}", f"predict MODEL -o OUT/x.{suffix}", call, "copy", inputs)


JOBS = (
    Job("fit", "", f"fr.fit({CASE}, samples=5000, steps=20, progress=progress).save(model)", ""),
    Job("inspect", "inspect SOURCE", f"str({CASE})", "one", (*SERIES[:4], *SMALL, *LARGE)),
    Job("forces", "forces SOURCE", f"fr.forces({CASE})", "walls", (*SERIES[:4], *SMALL[:-1])),
    Job("forces", "forces SOURCE", f"fr.forces({CASE})", "one", ("1m-1",)),
    Job("measure", "measure SOURCE", f"fr.measure({CASE})", "walls", SERIES[:4]),
    Job(
        "measure --point",
        "measure SOURCE --point POINT",
        f"fr.measure({CASE}, points=[peer.point(source)])",
        "fields",
        SERIES[:4],
    ),
    converting("vtkhdf", "everything", SERIES[:4]),
    converting("pvd", "everything", SERIES[:4]),
    converting("xdmf", "everything", SERIES[:4]),
    converting("vtu", "resave", ("17k-50", *LARGE)),
    converting("csv", "csv", ("17k-50", "1m-1")),
    converting("ip", "savetxt", ("17k-50", "1m-1")),
    converting("prof", "one", ("17k-50", "1m-1")),
    Job(
        "convert --statistic",
        "convert SOURCE --statistic mean -o OUT/x.vtu",
        f"write(fr.statistic({CASE}, 'mean'), out + '/x.vtu')",
        "everything",
        SERIES[:4],
    ),
    Job(
        "fit --method pod",
        "fit SOURCE --method pod -o OUT/x.rom",
        f"fr.fit({CASE}, method='pod').save(out + '/x.rom')",
        "fields",
        (*SERIES[:4], *SMALL),
    ),
    Job("fit --budget 1", "fit SOURCE --budget 1 -o OUT/x.rom", "", "fields", SERIES[:4]),
    predicting("vtkhdf", SERIES),
    predicting("pvd", SERIES[:4]),
    Job("score", "score MODEL SOURCE", f"fr.score({MODEL}, {CASE})", "fields", SERIES[:4]),
    Job(
        "report",
        "report MODEL SOURCE -o OUT/x.html",
        f"fr.report({MODEL}, {CASE}, output=out + '/x.html')",
        "fields",
        SERIES[:4],
    ),
    Job(
        "view -o .png",
        "view SOURCE -o OUT/x.png",
        f"fr.view({CASE}, output=out + '/x.png')",
        "picture",
        (*SERIES[:4], "1m-1-poly"),
    ),
    Job(
        "probes",
        "probes SOURCE -o OUT/x.csv",
        f"fr.propose_probes({CASE}, 100)",
        "fields",
        SERIES[:4],
    ),
    Job("udf", "udf OUT/udf --samples 1000", "", "start", ("ellipses",)),
    Job(
        "sweep",
        "sweep MODEL",
        f"m = {MODEL}; m.evaluate(fr.first_plan(m.ranges, 441))",
        "copy",
        ("ellipses",),
    ),
    Job("suggest", "suggest MODEL", f"fr.next_designs({MODEL}, 3)", "copy", ("ellipses",)),
)


def run(imports: str, work: str, name: str) -> dict:
    """This process stays small, since on Linux a child's peak memory starts at its parent's."""
    if name == "ellipses":
        source = HERE.parent / "sample_cases" / name
    elif not (source := HOME / name).is_dir():
        subprocess.run([sys.executable, HERE / "speed_inputs.py", name], check=True)
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir()
    script = SCRIPT.format(here=str(HERE), imports=imports, work=work)
    arguments = map(str, [time.time(), source, HOME / f"{name}.rom", SCRATCH])
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{name}: {work}\n{done.stderr.decode()[-1500:]}")
    written = sum(path.stat().st_size for path in SCRATCH.rglob("*") if path.is_file())
    shutil.rmtree(SCRATCH)
    return json.loads(done.stdout.splitlines()[-1]) | {"bytes": written}


def command(line: str, name: str, imports: str = "") -> dict:
    places = "dict(SOURCE=source, MODEL=model, POINT=','.join(map(str, peer.point(source))))"
    words = f"[{places}.get(word, word.replace('OUT', out)) for word in {line.split()}]"
    return run(f"from fluent_rom.cli import main\n{imports}", f"assert main({words}) == 0", name)


def measure(job: Job, name: str, peers: dict) -> dict:
    if job.name == "fit":
        return run(LIBRARY + AT_TRAINING, job.call, name) | run_each_snapshot(name)
    if "MODEL" in job.command and name == "ellipses" and not (HOME / "ellipses.rom").exists():
        command("fit SOURCE -o MODEL", name)
    result = command(job.command, name)
    if job.call and name in WITH_CALLS:
        result["python"] = run(LIBRARY, job.call, name)["call"]
    size = result["bytes"] * (job.peer in ("copy", "everything"))
    if (key := f"peer {job.peer} {name} {size >> 24}") not in peers:
        peers[key] = run("", f"figures['name'] = peer.{job.peer}(source, model, out, {size})", name)
    return result | {"peer": peers[key]}


def run_each_snapshot(name: str) -> dict:
    return {"each": run(LIBRARY, EACH_SNAPSHOT, name)}


def floors() -> None:
    print("| Input | Training starts | `--budget` | Peak | Further .pvd | Further .vtkhdf |")
    print("|---" * 6 + "|")
    for name in ("1m-50", "1m-50-poly"):
        line = f"fit SOURCE -o MODEL --samples 5000 --budget {BUDGET}"
        fit = command(line, name, AT_TRAINING + WATCHED_BAR)
        each = run_each_snapshot(name)["each"]
        print(
            f"| {name} | {fit['start_wall']:.1f} s | {fit['wall']:.1f} of {BUDGET} s "
            f"| {fit['peak']:.0f} MB | {each['pvd'][1]:.2f} s | {each['vtkhdf'][1]:.2f} s |",
            flush=True,
        )


def print_tables(results: dict) -> None:
    def table(title: str, rows: list[list[str]]) -> None:
        print(f"| {title} |", "|---" * (title.count("|") + 1) + "|", sep="\n")
        print(*(f"| {' | '.join(row)} |" for row in rows), "", sep="\n")

    done = [(j.name, n, r) for j in JOBS for n in j.inputs if (r := results.get(f"{j.name} {n}"))]
    rows = [
        [name, *(f"{x:.1f}" for x in (r["start_cpu"], r["cpu"])), f"{r['peak']:.0f}"]
        + [f"{r['each'][suffix][0]:.3f}" for suffix in ("pvd", "vtkhdf")]
        for job, name, r in done
        if job == "fit"
    ]
    table("Input | Training starts, s | Saved, s | MB | Further .pvd, s | Further .vtkhdf, s", rows)
    rows = [
        [f"`{job}`"]
        + [
            f"{large[key] / small[key]:.1f}" if small and large else ""
            for small, large in ([results.get(f"{job} {n}") for n in pair] for pair in GROWTH)
            for key in ("cpu", "peak")
        ]
        for job in dict.fromkeys(job for job, name, _ in done if name == "17k-500")
    ]
    table("Command | Cells: time | Cells: memory | Snapshots: time | Snapshots: memory", rows)
    rows = [
        [
            f"`{job}`",
            name,
            f"{r['cpu']:.1f}",
            f"{r['python']:.2f}" if "python" in r else "",
            f"{r['peak']:.0f}",
            r["peer"]["name"],
            f"{r['peer']['cpu']:.1f}",
            f"{r['peer']['peak']:.0f}",
            f"{r['cpu'] / r['peer']['cpu']:.1f}",
        ]
        for job, name, r in done
        if job != "fit"
    ]
    table("Command | Input | s | Call, s | MB | Peer | Peer, s | Peer, MB | Ratio", rows)


def main(patterns: list[str]) -> None:
    HOME.mkdir(parents=True, exist_ok=True)
    results = json.loads(RESULTS.read_bytes()) if RESULTS.exists() else {}
    for job in JOBS:
        for name in job.inputs:
            key = f"{job.name} {name}"
            if any(fnmatch(key, p) for p in patterns) if patterns else key not in results:
                try:
                    results[key] = found = measure(job, name, results)
                except RuntimeError as error:
                    print(error, file=sys.stderr)
                    continue
                RESULTS.write_text(json.dumps(results), "utf-8")
                against = f", peer {found['peer']['cpu']:.1f} s" if "peer" in found else ""
                print(
                    f"{key}: {found['cpu']:.1f} s, {found['peak']:.0f} MB{against}", file=sys.stderr
                )
    print_tables(results)


if __name__ == "__main__":
    floors() if sys.argv[1:] == ["floors"] else main(sys.argv[1:])
