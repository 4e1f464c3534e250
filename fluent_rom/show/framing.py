"""Where to look: the plane that cuts a 3-D flow, and the window round the body and its wake."""

from dataclasses import dataclass

import numpy as np

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.flow.flow import Flow
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.mesh import Mesh

# In the body's thickness across the stream and in its length along it; the larger counts.
MARGIN = (2.0, 0.6)
WAKE = (7.0, 1.5)
GLANCES = 8  # at a moving body


@dataclass(frozen=True)
class Plane:
    """The plane on which coordinate `axis` equals `position`. A 2-D flow lies in z = 0."""

    axis: int = 2
    position: float = 0.0

    @property
    def across(self) -> list[int]:
        """The coordinates that run to the right and up in a picture."""
        return [axis for axis in range(3) if axis != self.axis]

    def __str__(self) -> str:
        return f"{'xyz'[self.axis]} = {round(self.position, 12) + 0:.7g} m"


def bounds(geometry: Geometry) -> Array:
    """The lowest and the highest corner of the fluid, as (2, dimension)."""
    return _box([_points(geometry, zone) for zone in geometry.boundaries] + _cloud(geometry))


def choose_plane(flow: Flow, text: str | None = None) -> Plane:
    """The plane of "z=0.1" or "z"; by default that through the body along drag and lift."""
    if flow.dimension == 2:
        if text is not None:
            raise InputError(f"{flow.name} is 2-D and has nothing to slice. Leave out --slice.")
        return Plane()
    whole, body = bounds(flow.geometry), _body(flow)
    middle = _middle(whole if body is None else body)
    if text is None and (mirror := _mirror(flow, whole, body)):
        return mirror
    if text is None:
        axis = _slice_axis(flow, whole, body)
        return Plane(axis, float(middle[axis]))
    letter, equals, number = text.lower().partition("=")
    try:
        axis = ["x", "y", "z"].index(letter.strip())
        position = float(number if equals else middle[axis])
    except ValueError:
        raise InputError(f"--slice {text!r} is not understood. Write z=0.1, or z.") from None
    low, high = whole[:, axis]
    if not low <= position <= high:
        raise InputError(f"--slice {text} misses the fluid, which spans {low:g} to {high:g} m.")
    return Plane(axis, position)


def wake_window(flow: Flow, plane: Plane, *, whole: bool = False) -> Array:
    """The lower left and upper right corner of a picture. Without a body it shows everything."""
    domain, body = bounds(flow.geometry)[:, plane.across], _body(flow)
    if body is None or whole:
        return domain
    body, stream = body[:, plane.across], _stream(flow)[plane.across]
    still = _box([_points(flow.geometry, zone) for zone in flow.conditions.body])
    size, along = np.ptp(still, axis=0)[plane.across], np.abs(stream)
    scales = np.array([size @ along[::-1], size @ along] if along.max() > 0.5 else [size.max(), 0])
    wake = body + stream * (scales * WAKE).max()
    window = _box([body, wake]) + np.array([[-1], [1]]) * (scales * MARGIN).max()
    return np.clip(window, *domain) if scales.any() else domain


def _middle(box: Array) -> Array:
    """The centre, with no more digits than the size of the box warrants."""
    step = 10 ** np.floor(np.log10(np.ptp(box, axis=0).max() or 1) - 2)
    rounded = step * np.round(box.mean(axis=0) / step)
    return np.where(np.ptp(box, axis=0) > 10 * step, rounded, box.mean(axis=0))


def _mirror(flow: Flow, whole: Array, body: Array | None) -> Plane | None:
    """The symmetry plane of a half model, which is the middle of the real thing."""
    slack, found = 1e-6 * np.ptp(whole, axis=0).max(), []
    for zone, kind in flow.geometry.boundaries.items():
        if kind == "symmetry":
            box = _box([_points(flow.geometry, zone)])
            axis = int(np.ptp(box, axis=0).argmin())
            touches = body is None or np.abs(body[:, axis] - box[0, axis]).min() <= slack
            if np.ptp(box[:, axis]) <= slack and touches:
                found.append(Plane(axis, float(box[0, axis])))
    # Two opposite planes bound a piece of something long.
    one_side = all(
        a.axis != b.axis or abs(a.position - b.position) <= slack for a in found for b in found
    )
    return found[0] if found and one_side else None


def _slice_axis(flow: Flow, whole: Array, body: Array | None) -> int:
    extent = whole[1] - whole[0]
    if body is None:
        return 2 - int(extent[::-1].argmin())
    stream = np.abs(_stream(flow))
    lifts = [report.direction for report in flow.conditions.reports if report.kind == "lift"]
    spanning = body[1] - body[0] >= 0.99 * extent
    return int((4 * stream - 2 * spanning + np.abs(lifts[0] if lifts else [0.1, 1, 0])).argmin())


def _stream(flow: Flow) -> Array:
    inflow = np.array(flow.conditions.inflow or np.zeros(flow.dimension))
    return inflow / np.linalg.norm(inflow) if inflow.any() else np.eye(flow.dimension)[0]


def _body(flow: Flow) -> Array | None:
    """The box round the body, wherever it moves."""
    shapes = [flow.geometry]
    if flow.conditions.moving_mesh and flow.conditions.body and len(flow.times):
        # Steps of the golden ratio cannot all fall on one phase of a cycle.
        picks = np.unique((np.arange(GLANCES) * 0.618 % 1 * len(flow.times)).astype(int))
        shapes = [snapshot.geometry for snapshot in flow.snapshots(flow.times[picks])]
    walls = [_points(shape, zone) for shape in shapes for zone in flow.conditions.body]
    return _box(walls) if walls else None


def _points(geometry: Geometry, zone: str) -> Array:
    if isinstance(geometry, Mesh):
        return geometry.nodes[geometry.faces(zone).nodes]
    return geometry.surface(zone).centres


def _cloud(geometry: Geometry) -> list[Array]:
    if not isinstance(geometry, Mesh):
        return [geometry.centres]
    return [] if geometry.boundaries else [geometry.nodes]


def _box(point_sets: list[Array]) -> Array:
    points = np.concatenate(point_sets)
    return np.array([points.min(axis=0), points.max(axis=0)], float)
