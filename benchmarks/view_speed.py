"""Field updates of the window per CPU second, rendering aside.

xvfb-run python benchmarks/view_speed.py MODEL.rom [CASE]
"""

import sys
import time

import fluent_rom as fr
from fluent_rom.show.stage import Stage
from fluent_rom.show.subject import Subject

UPDATES = 40


def main(model: str, case: str | None = None) -> None:
    subject = Subject(fr.load_model(model), fr.open_case(case) if case else None)
    for name in ("pressure", "vorticity"):
        stage, started = Stage(subject, name), time.process_time()
        for step in range(UPDATES):
            stage.step = step % len(subject.times)
            stage.update()
        print(f"{name}: {UPDATES / (time.process_time() - started):.0f} updates a second")
        stage.plotter.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
