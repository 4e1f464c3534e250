"""What `record` adds to each stored step, beyond PyFluent's own calls, against the stand-in.

python benchmarks/record_speed.py [--large]
"""

import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from exact import annulus
from fluent_server import StandIn, make_certificates, serving
from live_fixtures import STEP, replayed_cylinder, wave

from fluent_rom.live import attach
from fluent_rom.live.driving import Plan, Recorder

STEPS = 20


def clocks():
    return np.array([time.perf_counter(), time.thread_time()])


def measure(session, folder, samples):
    """Seconds to the first snapshot, then the median (wall, CPU) of ours and of the client's."""
    marks, in_client = [], np.zeros(2)
    plan = Plan(steps=STEPS, samples=samples)
    recorder = Recorder(session, folder, plan, lambda _: marks.append([clocks(), in_client.copy()]))
    asking = recorder.solver.asking

    @contextmanager
    def timed(what):
        start = clocks()
        with asking(what) as inner:
            yield inner
        in_client[:] += clocks() - start

    recorder.solver.asking = timed
    start = time.perf_counter()
    recorder.run(follow=False)
    whole, client = np.diff(marks, axis=0).swapaxes(0, 1)
    return marks[0][0][0] - start, np.median(whole - client, axis=0), np.median(client, axis=0)


def main():
    if "--large" in sys.argv:
        fluent = StandIn(wave(annulus(np.geomspace(0.5, 8, 401), 432)), 40, STEP)
    else:
        fluent = replayed_cylinder()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_certificates(folder)
        with (
            serving(fluent, folder, folder / "server.txt"),
            attach(fluent.server_info, certificates=folder) as session,
        ):
            for label, samples in [("full fields", None), ("1000 samples", 1000)]:
                first, ours, client = measure(session, folder / label, samples)
                print(
                    f"{fluent.mesh.cell_count:,} cells, {label}: ours {1e3 * ours[0]:.1f} ms "
                    f"({1e3 * ours[1]:.1f} CPU), client and stand-in {1e3 * client[0]:.0f} ms, "
                    f"first snapshot {first:.1f} s"
                )


if __name__ == "__main__":
    main()
