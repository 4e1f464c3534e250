"""A slice among the walls, rendered by VTK without a screen and placed on Matplotlib axes."""

import numpy as np
import pyvista as pv
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fluent_rom.flow.fields import Array
from fluent_rom.show.colours import INK
from fluent_rom.show.scene import Scene
from fluent_rom.show.subject import Panel, Subject

PIXELS = 1800  # along the longer side; more than a figure shows, which smooths the edges
RULER_ROOM = 0.08  # of the longer side


class Studio:
    def __init__(self, subject: Subject) -> None:
        with pv.vtk_verbosity("error"):  # VTK warns of the missing display, then does without
            self.plotter = pv.Plotter(off_screen=True)
        self.plotter.set_background("white")
        self.scene = Scene(self.plotter.renderer, subject)
        self.scene.crop()
        self.size = self.scene.extent()
        self.plotter.window_size = (
            np.ceil(PIXELS * self.size / self.size.max()).astype(int).tolist()
        )

    def draw(self, ax: Axes, panel: Panel, time: float, *, streamlines: bool = False) -> Axes:
        self.scene.draw(panel, time, streamlines=streamlines)
        self.scene.aim(np.divide(*self.plotter.window_size))
        self.plotter.render()
        pixels = self.plotter.screenshot()
        if ax.images:
            ax.images[0].set_data(pixels)
            return ax
        (x, y), room = self.size / 2, RULER_ROOM * self.size.max()
        ax.imshow(pixels, extent=(-x, x, -y, y))
        ax.set(xlim=(-x - room, x), ylim=(-y - room, y))
        ax.set_axis_off()
        self._add_rulers(ax)
        return ax

    def close(self) -> None:
        self.plotter.close()

    def _add_rulers(self, ax: Axes) -> None:
        """Ticks in m along the three edges of the box that bound it below and on the left."""
        box, (*screen, toward) = self.scene.box(), self.scene.projection()
        plane = self.scene.subject.plane
        right, up = plane.across
        front, back = box[::-1, plane.axis] if toward[plane.axis] > 0 else box[:, plane.axis]

        def on_screen(point: Array) -> Array:
            return np.array(screen) @ (point - box.mean(axis=0))

        edges = (right, front, (0, -1)), (up, back, (-1, 0)), (plane.axis, back, (-0.9, -0.5))
        for axis, depth, outward in edges:
            corner, step = box[0].copy(), np.eye(3)[axis]
            corner[plane.axis] = depth
            low, high = box[:, axis]
            start, end = (
                on_screen(corner + (value - corner[axis]) * step) for value in (low, high)
            )
            ax.plot(*np.c_[start, end], color=INK, linewidth=0.7, clip_on=False)
            share = np.linalg.norm(end - start) / self.size.max()
            if share < 0.1:
                continue
            ticks = MaxNLocator(int(7 * share) + 1, steps=[1, 2, 5, 10]).tick_values(low, high)
            inset = 0.15 * (high - low) * (axis == plane.axis)  # the other rulers end there
            ticks = ticks[(ticks >= low + inset) & (ticks <= high - inset)]
            marks = [(f"{round(tick, 12) + 0:.7g}", tick, 7) for tick in ticks]
            ax.plot(
                *(start + np.outer((ticks - low) / (high - low), end - start)).T, "+", color=INK
            )
            title = f"{'xyz'[axis]} (m)", (low + high) / 2, 22 + 14 * abs(outward[0])
            for text, value, distance in (*marks, title):
                ax.annotate(
                    text,
                    start + (value - low) / (high - low) * (end - start),
                    (distance * outward[0], distance * outward[1]),
                    textcoords="offset points",
                    ha="right" if outward[0] else "center",
                    va="top" if outward[1] else "center",
                    annotation_clip=False,
                )
