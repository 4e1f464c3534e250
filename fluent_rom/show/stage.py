"""What the window shows: a view of each panel with linked cameras, and the force traces."""

import numpy as np
import pyvista as pv
from vtkmodules.vtkRenderingAnnotation import vtkScalarBarActor

from fluent_rom.flow.fields import Array
from fluent_rom.flow.flow import Flow
from fluent_rom.show.colours import CURSOR, INK, MODEL, SOLID
from fluent_rom.show.quantities import label, plain
from fluent_rom.show.scene import Scene
from fluent_rom.show.subject import Subject

SIZE, BAR = (1500, 900), 100  # pixels of the window, and across a colour bar
SIDEBAR, FOOTER, CHARTS = 0.15, 0.11, 0.22  # shares of the window
SQUARE = (2, 2)  # three views, and the traces in the fourth place


class Stage:
    """Set `name`, `step`, `streamlines`, or the subject's plane or design; then call `update`.

    The plotter has a renderer for each scene, then those numbered `footer` and `sidebar`.
    """

    def __init__(
        self, subject: Subject, name: str, *, streamlines: bool = False, slider_rows: int = 1
    ) -> None:
        self.subject, self.name, self.streamlines = subject, name, streamlines
        self.step = len(subject.times) - 1  # so that another design keeps the phase
        count = 1 if len(subject.flows) == 1 else 3
        self.footer, self.sidebar = count, count + 1
        self.plotter = pv.Plotter(
            shape=(1, count + 3),
            border=False,
            window_size=list(SIZE),
            title=f"fluent-rom: {subject.flow.name}",
        )
        self.plotter.set_background("white")
        renderers = list(self.plotter.renderers)
        self.scenes = [Scene(renderer, subject) for renderer in renderers[:count]]
        self.titles = [self._add_title(index) for index in range(count)]
        self.bars = [_add_bar(scene) for scene in self.scenes]
        self.cursors: list[pv.plotting.charts.LinePlot2D] = []
        self.charts: dict[str, pv.Chart2D] = {}
        self.results: dict[str, str] = {}
        self._told: Flow | None = None
        self._lay_out(FOOTER * slider_rows, *renderers[count:])
        self.update()
        self.plotter.link_views(list(range(count)))
        self.frame()

    @property
    def time(self) -> float:
        return float(self.subject.times[self.step])

    def update(self) -> None:
        """Bring fields, geometry and cursors up to date, without rendering."""
        if self._told is not self.subject.flow:
            self._told, self.results = self.subject.flow, self.subject.results()
            self.cursors = [self._plot(chart, kind) for kind, chart in self.charts.items()]
        panels = [*self.subject.panels(self.name, self.time), None, None]
        for scene, title, bar, panel in zip(
            self.scenes, self.titles, self.bars, panels, strict=False
        ):
            scene.draw(panel, self.time, streamlines=self.streamlines)
            caption = self.subject.caption(self.time)
            title.input = f" {panel.title}: {label(self.name)}, {caption} " if panel else ""
            if panel and panel.title in self.results:
                title.input += f"\n {plain(self.results[panel.title])} "
            bar.SetVisibility(panel is not None)
        for cursor in self.cursors:
            cursor.update([self.time] * 2, cursor.y)

    def frame(self) -> None:
        """Fit the body and its wake into the part of a view that the colour bar leaves free."""
        scene, camera = self.scenes[0], self.scenes[0].renderer.camera
        width, height = scene.renderer.GetSize()
        scene.aim(max(width - BAR, BAR) / height)
        camera.parallel_scale *= 1.1
        shift = BAR * camera.parallel_scale / height * scene.projection()[0]
        camera.focal_point, camera.position = camera.focal_point - shift, camera.position - shift

    def _add_title(self, index: int) -> pv.Text:
        title = pv.Text("")
        title.GetPositionCoordinate().SetCoordinateSystemToNormalizedViewport()
        title.position = 0.01, 0.94
        title.prop.color, title.prop.font_size = INK, 15
        title.prop.justification_vertical = "top"
        title.prop.background_color, title.prop.background_opacity = "white", 0.9
        self.scenes[index].renderer.add_actor(title, reset_camera=False, render=False)
        return title

    def _lay_out(
        self, bottom: float, footer: pv.Renderer, sidebar: pv.Renderer, charts: pv.Renderer
    ) -> None:
        traced, extent = bool(self.subject.history), self.scenes[0].extent()

        def panel_size(grid: tuple[int, int]) -> Array:
            below = CHARTS * (traced and grid != SQUARE)
            return np.array([1 - SIDEBAR, 1 - bottom - below]) / grid

        grids = [(1, 1)] if len(self.scenes) == 1 else [(3, 1), (1, 3), SQUARE]
        grid = max(grids, key=lambda grid: (panel_size(grid) * SIZE / extent).min())
        (columns, rows), (width, height) = grid, panel_size(grid)
        sidebar.viewport, footer.viewport = (0, 0, SIDEBAR, 1), (SIDEBAR, 0, 1, bottom)
        if grid == SQUARE:
            charts.viewport = (SIDEBAR + width, bottom, 1, bottom + height)
        else:
            charts.viewport = (SIDEBAR, bottom, 1, 1 - rows * height)
        size = np.array((1, 0.5) if grid == SQUARE else (0.5, 1))
        places = [(0, 1 - size[1]), (1 - size[0], 0)]
        footer.SetDraw(bottom > 0)
        charts.SetDraw(traced or grid == SQUARE)
        for kind, place in zip(("drag", "lift") * traced, places, strict=False):
            self.charts[kind] = pv.Chart2D(size=tuple(size), loc=place)
            charts.add_chart(self.charts[kind])
        for index, scene in enumerate(self.scenes):
            left, upper = SIDEBAR + width * (index % columns), 1 - height * (index // columns)
            scene.renderer.viewport = (left, upper - height, left + width, upper)
            scene.renderer.add_border(color="white", width=8)
            if self.subject.flow.dimension == 2:
                scene.renderer.set_background(SOLID)

    def _plot(self, chart: pv.Chart2D, kind: str) -> pv.plotting.charts.LinePlot2D:
        """Draw the traces anew, and return their cursor."""
        traces = self.subject.history
        first = next(iter(traces.values()))
        chart.clear()
        chart.x_label, chart.y_label = first.clock, plain(first.labels[kind])
        chart.border_color = "white"
        for (title, trace), colour in zip(traces.items(), (INK, MODEL), strict=False):
            legend = title.lower() if len(traces) > 1 and kind == "drag" else ""
            if trace is first and len(traces) > 1:
                chart.scatter(trace.times, trace.values[kind], color=colour, size=6, label=legend)
            else:
                chart.line(*trace.line(kind), color=colour, width=2, label=legend)
        values = np.concatenate([trace.values[kind] for trace in traces.values()])
        values = np.append(values, first.level_range(kind) or ())
        reach = [values.min(), values.max()]
        chart.x_range = self.subject.times[[0, -1]]
        for axis in (chart.x_axis, chart.y_axis):
            axis.label_size, axis.tick_label_size = 15, 12
        return chart.line([self.time] * 2, reach, color=CURSOR, width=2)


def _add_bar(scene: Scene) -> vtkScalarBarActor:
    bar = vtkScalarBarActor(
        lookup_table=scene.colours,
        title=" ",  # makes room for the top label
        number_of_labels=5,
        draw_background=True,
        unconstrained_font_size=True,
        maximum_width_in_pixels=BAR,
        maximum_height_in_pixels=320,
        bar_ratio=0.2,
        position2=(0.22, 0.74),
    )
    bar.SetLabelFormat("{:.7g}")
    bar.GetPositionCoordinate().SetValue(0.01, 0.06)
    text = bar.GetLabelTextProperty()
    text.color, text.font_size = pv.Color(INK).float_rgb, 13
    text.bold = text.italic = text.shadow = False
    scene.renderer.AddViewProp(bar)
    return bar
