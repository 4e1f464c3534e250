"""Small meshes, and exact solutions of the Navier-Stokes equations on them."""

from functools import partial

import numpy as np

from fluent_rom.flow.mesh import CellZone, Faces, FaceZone, Mesh


def edge_zone(name, kind, edges, owner, neighbour=None):
    faces = partial(Faces, 2 * np.arange(len(edges) + 1), edges.ravel(), owner, neighbour)
    return FaceZone(name, kind, len(edges), faces)


def quad_mesh(nodes, quads, name_boundary):
    """A mesh of counter-clockwise cells; `name_boundary(centres)` gives {(name, kind): mask}."""
    edges = np.stack([quads, np.roll(quads, -1, axis=1)], axis=-1).reshape(-1, 2)
    keys = edges.min(axis=1) * len(nodes) + edges.max(axis=1)
    order = np.argsort(keys, kind="stable")
    twins = np.flatnonzero(np.diff(keys[order]) == 0)
    left, right = order[twins], order[twins + 1]
    rim = np.setdiff1d(order, np.r_[left, right])
    zones = [edge_zone("interior", "interior", edges[left], left // 4, right // 4)]
    for (name, kind), mask in name_boundary(nodes[edges[rim]].mean(axis=1)).items():
        zones.append(edge_zone(name, kind, edges[rim[mask]], rim[mask] // 4))
    return Mesh(2, lambda: nodes, [CellZone("fluid", "fluid", 0, len(quads))], zones)


def grid_quads(ids):
    return np.stack([ids[:-1, :-1], ids[1:, :-1], ids[1:, 1:], ids[:-1, 1:]], -1).reshape(-1, 4)


def rectangle(x, y, sides="wall"):
    """A channel on the grid lines x and y, with `inlet`, `outlet`, `bottom` and `top`."""
    nodes = np.stack(np.meshgrid(x, y, indexing="ij"), -1).reshape(-1, 2)
    return quad_mesh(
        nodes,
        grid_quads(np.arange(len(nodes)).reshape(len(x), len(y))),
        lambda c: {
            ("inlet", "velocity-inlet"): c[:, 0] == x[0],
            ("outlet", "pressure-outlet"): c[:, 0] == x[-1],
            ("bottom", sides): c[:, 1] == y[0],
            ("top", sides): c[:, 1] == y[-1],
        },
    )


def annulus(radii, sectors):
    """An O-grid round the wall `cylinder`, with `inlet` at x < 0 and `outlet` at x > 0."""
    z = np.outer(radii, np.exp(2j * np.pi * np.arange(sectors) / sectors))
    ids = np.arange(z.size).reshape(z.shape)

    def name_boundary(centres):
        outer = np.linalg.norm(centres, axis=1) > (radii[0] + radii[-1]) / 2
        return {
            ("cylinder", "wall"): ~outer,
            ("inlet", "velocity-inlet"): outer & (centres[:, 0] < 0),
            ("outlet", "pressure-outlet"): outer & (centres[:, 0] >= 0),
        }

    nodes = np.column_stack([z.real.ravel(), z.imag.ravel()])
    return quad_mesh(nodes, grid_quads(np.c_[ids, ids[:, :1]]), name_boundary)
