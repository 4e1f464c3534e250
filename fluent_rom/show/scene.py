"""One panel in a VTK renderer: the section in colour, the walls and the streamlines."""

import numpy as np
import pyvista as pv

from fluent_rom.flow.fields import Array
from fluent_rom.show.colours import INK, SOLID
from fluent_rom.show.framing import bounds
from fluent_rom.show.section import Section, zone_grid
from fluent_rom.show.streamlines import trace_streamlines
from fluent_rom.show.subject import Panel, Subject

OBLIQUE = (-0.5, 0.35)  # a 3-D flow is seen from this far to the right and above


class Scene:
    def __init__(self, renderer: pv.Renderer, subject: Subject) -> None:
        self.renderer, self.subject = renderer, subject
        self.section: Section | None = None
        self.sheet, self.outline, self.lines = pv.PolyData(), pv.PolyData(), pv.PolyData()
        self.body, self.shell = pv.PolyData(), pv.PolyData()
        self.colours, self.map = pv.LookupTable(), ""
        self.actors: list[pv.Actor] = []
        self.mapper = self._add(self.sheet, lighting=False, color=SOLID).mapper
        self.mapper.lookup_table, self.mapper.interpolate_before_map = self.colours, True
        self.mapper.UseLookupTableScalarRangeOn()
        self._add(self.body, color=SOLID, ambient=0.3)
        self._add(self.shell, color=SOLID, opacity=0.35, culling="front")  # the far side alone
        self._add(self.outline, color=INK, line_width=2, lighting=False)
        lines = self._add(self.lines, opacity=0.7, lighting=False)
        self.line_look = lines.prop
        # Lines in the very plane of the section would flicker in and out of it.
        lines.position = 1e-3 * np.ptp(subject.window, axis=0).max() * self._axes()[2]

    def draw(self, panel: Panel | None, time: float, *, streamlines: bool = False) -> None:
        """Without a panel the section is grey."""
        section = self.subject.section(time)
        if section is not self.section:
            self._shape(section, time)
        self.mapper.scalar_visibility = panel is not None
        lines = []
        if panel is not None:
            self.sheet.point_data.set_scalars(section.spread(panel.values), "values")
            if self.map != panel.colours.map:
                self.colours.cmap = self.map = panel.colours.map
            self.line_look.color = panel.colours.lines
            self.colours.scalar_range = panel.colours.low, panel.colours.high
            if streamlines and panel.snapshot is not None:
                lines = trace_streamlines(section, panel.snapshot, self.subject.window)
        if lines or self.lines.n_points:
            self.lines.copy_from(_polylines(section, lines), deep=False)

    def box(self) -> Array:
        """The window in space; in 3-D as deep as the fluid, or as the window is large."""
        subject, axis = self.subject, self.subject.plane.axis
        box = np.insert(subject.window, axis, subject.plane.position, axis=1)
        if subject.flow.dimension == 3:
            depth = np.array([-1, 1]) * np.ptp(subject.window, axis=0).max()
            box[:, axis] = np.clip(box[:, axis] + depth, *bounds(subject.flow.geometry)[:, axis])
        return box

    def crop(self) -> None:
        """Hide what lies outside the window."""
        margin = 1e-3 * np.ptp(self.subject.window, axis=0).max()
        for corner, inward in zip(self.box(), (1, -1), strict=True):
            for normal in inward * np.eye(3)[self.subject.plane.across]:
                for actor in self.actors:
                    actor.mapper.AddClippingPlane(
                        pv.generate_plane(normal, corner - margin * normal)
                    )

    def projection(self) -> Array:
        """The directions in space that point right and up on the screen, and at the viewer."""
        right, up, toward = self._axes()
        if self.subject.flow.dimension == 3:
            toward = toward + OBLIQUE[0] * right + OBLIQUE[1] * up
        right = np.cross(up, toward)
        axes = np.array([right, np.cross(toward, right), toward])
        return axes / np.linalg.norm(axes, axis=1, keepdims=True)

    def extent(self) -> Array:
        """The width and height of the box on the screen, in m."""
        return np.abs(self.projection()[:2]) @ np.ptp(self.box(), axis=0)

    def aim(self, aspect: float) -> None:
        """Fit the box into a view that is `aspect` times as wide as it is high."""
        camera, centre, (_, up, toward) = (
            self.renderer.camera,
            self.box().mean(0),
            self.projection(),
        )
        width, height = self.extent()
        camera.focal_point, camera.up = centre, up
        camera.position = (
            centre + 10 * np.ptp(bounds(self.subject.flow.geometry), axis=0).max() * toward
        )
        camera.parallel_projection, self.renderer.camera_set = True, True
        camera.parallel_scale = max(height, width / aspect) / 2
        self.renderer.reset_camera_clipping_range()

    def _axes(self) -> Array:
        right, up = np.eye(3)[self.subject.plane.across]
        return np.array([right, up, np.cross(right, up)])

    def _shape(self, section: Section, time: float) -> None:
        self.section, snapshot = section, self.subject.flow.snapshot(time)
        points = section.in_space(section.points)
        self.sheet.copy_from(pv.PolyData.from_regular_faces(points, section.triangles), deep=False)
        self.outline.copy_from(_polylines(section, list(section.walls)), deep=False)
        if snapshot.mesh is not None and snapshot.mesh.dimension == 3:
            body = self.subject.flow.conditions.body
            others = [wall for wall in snapshot.mesh.walls if wall not in body]
            for surface, zones in ((self.body, body), (self.shell, others)):
                if zones:
                    walls = pv.MultiBlock([zone_grid(snapshot, zone) for zone in zones])
                    surface.copy_from(walls.extract_surface(algorithm="geometry"), deep=False)
                    surface.clear_data()

    def _add(self, mesh: pv.PolyData, **style: object) -> pv.Actor:
        actor = pv.Actor(mapper=pv.DataSetMapper(dataset=mesh), prop=pv.Property(**style))
        self.renderer.add_actor(actor, reset_camera=False, render=False)
        self.actors.append(actor)
        return actor


def _polylines(section: Section, lines: list[Array]) -> pv.PolyData:
    if not lines:
        return pv.PolyData()
    offsets = np.cumsum([0, *map(len, lines)])
    cells = pv.CellArray.from_arrays(offsets, np.arange(offsets[-1]), deep=True)
    return pv.PolyData(section.in_space(np.concatenate(lines)), lines=cells)
