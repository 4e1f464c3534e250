"""Show a flow in a window, or write it as a picture or a film."""

import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import cache
from itertools import chain
from pathlib import Path

from matplotlib.figure import Figure

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.files import check_output, replacing
from fluent_rom.flow.flow import Flow, Times
from fluent_rom.rom.designs.model import DesignModel
from fluent_rom.show.figures import STILLS, pixels, save_figure
from fluent_rom.show.frames import field_figures
from fluent_rom.show.subject import Subject, one_flow

FRAME_RATE = 12.5  # a GIF counts in hundredths of a second
# A palette for each frame lets a GIF stream; one for all would hold every frame in memory.
PALETTE = "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1:dither=none"
FILMS = {  # FFmpeg's options
    ".gif": f"-c:v gif -vf {PALETTE} -pix_fmt pal8",
    ".mp4": "-c:v libx264 -crf 18 -preset veryfast -pix_fmt yuv420p",
}


def view(
    source: Flow | DesignModel,
    case: Flow | None = None,
    *,
    output: str | Path | None = None,
    field: str | None = None,
    times: Times = None,
    at: Mapping[str, float] | None = None,
    extrapolate: bool = False,
    plane: str | None = None,
    whole: bool = False,
    streamlines: bool = False,
    flat: bool = False,
    progress: Callable[[Sequence[float]], Iterable[float]] = iter,
) -> list[str]:
    """Open a window, or write `output`; given a case too, compare the two. Returns notes.

    A picture shows the last of `times`, and a film all. `plane`, such as "z=0.1", slices a 3-D
    flow, and `flat` draws that slice alone. `whole` frames the domain and not the body's wake.
    A model of designs is shown `at` one design, and its window has a slider for each parameter.
    """
    suffix = Path(output or "").suffix.lower()
    if output is not None and suffix not in (*STILLS, *FILMS):
        known = ", ".join([*STILLS, *FILMS])
        raise InputError(f"{output} names no picture format. End it in {known}.")
    flow = one_flow(source, case, at, extrapolate)
    designs = source if isinstance(source, DesignModel) and case is None else None
    subject = Subject(flow, case, times, plane=plane, whole=whole, designs=designs)
    name = field or subject.names[0]
    if output is None:
        if not _can_render(on_screen=True):
            raise InputError("There is no display for a window. Write a picture with -o flow.png.")
        from fluent_rom.show.window import Window

        Window(subject, name, streamlines=streamlines).show()
        return []

    output, notes, studio = Path(output), [], None
    inputs = [path for each in subject.flows.values() for path in each.sources]
    check_output(output, inputs)
    with ExitStack() as resources:
        if flow.dimension == 3 and flow.mesh is not None and not flat:
            if _can_render(on_screen=False):
                from fluent_rom.show.studio import Studio

                studio = resources.enter_context(closing(Studio(subject)))
            else:
                notes.append("OpenGL is missing, so the slice is drawn flat. Install OSMesa.")
        shown = progress(subject.times.tolist()) if suffix in FILMS else subject.times[-1:]
        figures = field_figures(subject, name, shown, streamlines=streamlines, studio=studio)
        if suffix in FILMS:
            _write_film(output, figures, inputs)
        else:
            save_figure(next(figures), output, inputs)
    return notes


def _write_film(path: Path, figures: Iterator[Figure], inputs: list[Path]) -> None:
    """FFmpeg writes most at the very end, so only its exit status tells of a full disk."""
    from imageio_ffmpeg import get_ffmpeg_exe

    frames = map(pixels, figures)
    first = next(frames)
    height, width, _ = first.shape
    source = f"-f rawvideo -pix_fmt rgba -s {width}x{height} -r {FRAME_RATE} -i -"
    options = f"-y -loglevel error {source} {FILMS[path.suffix.lower()]}".split()
    with replacing(path, inputs) as draft:
        command = [get_ffmpeg_exe(), *options, str(draft.absolute())]
        film = subprocess.Popen(command, stdin=subprocess.PIPE)
        with suppress(BrokenPipeError), film:
            assert film.stdin is not None
            film.stdin.writelines(frame.data for frame in chain([first], frames))
        if film.returncode:
            raise InputError(f"{path} could not be written. Check the disk.")


@cache
def _can_render(*, on_screen: bool) -> bool:
    """Asked of another process, because VTK crashes where it finds no OpenGL."""
    probe = (
        "import vtkmodules.vtkRenderingOpenGL2;"
        "from vtkmodules.vtkRenderingCore import vtkRenderWindow;"
        "window = vtkRenderWindow();"
        + (
            "assert not window.IsA('vtkOSOpenGLRenderWindow') + window.IsA('vtkEGLRenderWindow')"
            if on_screen
            else "window.SetOffScreenRendering(1); assert window.SupportsOpenGL()"
        )
    )
    return subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode == 0
