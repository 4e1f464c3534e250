"""What the window shows: a view of each panel with linked cameras, and the force traces."""

import numpy as np
import pyvista as pv
from vtkmodules.vtkRenderingAnnotation import vtkScalarBarActor

from fluent_rom.show.quantities import CURSOR, INK, MODEL, SOLID, label
from fluent_rom.show.scene import Scene
from fluent_rom.show.subject import Subject

SIZE = (1500, 900)
SIDEBAR, FOOTER, CHARTS = 0.15, 0.11, 0.22  # shares of the window


class Stage:
    """Set `name`, `time`, `streamlines` or `subject.plane`, then call `update`.

    The plotter has a renderer for each scene, then those numbered `footer` and `sidebar`.
    """

    def __init__(self, subject: Subject, name: str, *, streamlines: bool = False) -> None:
        self.subject, self.name, self.streamlines = subject, name, streamlines
        self.time = float(subject.times[-1])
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
        self._lay_out(*renderers[count:])
        self.update()
        self.plotter.link_views(list(range(count)))
        self.frame()

    def update(self) -> None:
        """Bring fields, geometry and cursors up to date, without rendering."""
        panels = [*self.subject.panels(self.name, self.time), None, None]
        for scene, title, bar, panel in zip(
            self.scenes, self.titles, self.bars, panels, strict=False
        ):
            scene.draw(panel, self.time, streamlines=self.streamlines)
            caption = self.subject.caption(self.time)
            title.input = f" {panel.title}: {label(self.name)}, {caption} " if panel else ""
            bar.SetVisibility(panel is not None)
        for cursor in self.cursors:
            cursor.update([self.time] * 2, cursor.y)

    def frame(self) -> None:
        self.scenes[0].aim(np.divide(*self.scenes[0].renderer.GetSize()))
        self.scenes[0].renderer.camera.parallel_scale *= 1.1

    def _add_title(self, index: int) -> pv.Text:
        title = pv.Text("")
        title.GetPositionCoordinate().SetCoordinateSystemToNormalizedViewport()
        title.position = 0.01, 0.94
        title.prop.color, title.prop.font_size = INK, 15
        title.prop.justification_vertical = "top"
        title.prop.background_color, title.prop.background_opacity = "white", 0.9
        self.scenes[index].renderer.add_actor(title, reset_camera=False, render=False)
        return title

    def _lay_out(self, footer: pv.Renderer, sidebar: pv.Renderer, charts: pv.Renderer) -> None:
        top = FOOTER + CHARTS * bool(self.subject.history)
        sidebar.viewport, footer.viewport = (0, 0, SIDEBAR, 1), (SIDEBAR, 0, 1, FOOTER)
        charts.viewport = (SIDEBAR, FOOTER, 1, top)
        charts.SetDraw(top > FOOTER)
        for place, kind in enumerate(("drag", "lift") if self.subject.history else ()):
            charts.add_chart(self._chart(kind, place))
        room, extent = np.array([1 - SIDEBAR, 1 - top]), self.scenes[0].extent()
        grids = [(1, 1)] if len(self.scenes) == 1 else [(3, 1), (1, 3)]
        columns, rows = max(grids, key=lambda grid: (room * SIZE / grid / extent).min())
        width, height = room / (columns, rows)
        for index, scene in enumerate(self.scenes):
            left, upper = SIDEBAR + width * (index % columns), 1 - height * (index // columns)
            scene.renderer.viewport = (left, upper - height, left + width, upper)
            scene.renderer.add_border(color="white", width=8)
            if self.subject.flow.dimension == 2:
                scene.renderer.set_background(SOLID)

    def _chart(self, kind: str, place: int) -> pv.Chart2D:
        traces = self.subject.history
        first = next(iter(traces.values()))
        chart = pv.Chart2D(size=(0.5, 1), loc=(place / 2, 0), x_label=first.clock)
        chart.y_label = first.labels[kind].replace("$", "").replace("_", "")
        chart.border_color = "white"
        for (title, trace), colour in zip(traces.items(), (INK, MODEL), strict=False):
            legend = title.lower() if len(traces) > 1 and not place else ""
            if trace is first and len(traces) > 1:
                chart.scatter(trace.times, trace.values[kind], color=colour, size=6, label=legend)
            else:
                chart.line(*trace.line(kind), color=colour, width=2, label=legend)
        values = np.concatenate([trace.values[kind] for trace in traces.values()])
        reach = [values.min(), values.max()]
        self.cursors.append(chart.line([self.time] * 2, reach, color=CURSOR, width=2))
        chart.x_range = self.subject.times[[0, -1]]
        for axis in (chart.x_axis, chart.y_axis):
            axis.label_size, axis.tick_label_size = 15, 12
        return chart


def _add_bar(scene: Scene) -> vtkScalarBarActor:
    bar = vtkScalarBarActor(
        lookup_table=scene.colours,
        title=" ",  # makes room for the top label
        number_of_labels=5,
        draw_background=True,
        unconstrained_font_size=True,
        maximum_width_in_pixels=100,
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
