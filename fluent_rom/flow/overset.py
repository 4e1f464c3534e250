"""Which cells of an overset mesh hold a solution, where the files do not say."""

import numpy as np

from fluent_rom.flow.fields import Array
from fluent_rom.flow.mesh import OVERSET, Mesh

CELL_TYPE = "overset-cell-type"  # Fluent's field: 2 donor, 1 solve, 0 receptor, below that dead


def is_overset(mesh: Mesh) -> bool:
    return OVERSET in mesh.zones.values()


def surely_live(mesh: Mesh) -> Array:
    """A cautious mask of the fluid cells, from geometry alone.

    Within a component's outline the other zones count as dead. So do the component's own cells on
    that outline, and those larger than the cells beneath them, which Fluent prefers by default.
    """
    from scipy.spatial import KDTree

    centres, volumes = mesh.centres, mesh.volumes
    live = np.ones(len(centres), bool)
    for zone in mesh.cell_zones.values():
        rim = [
            name
            for name, kind in mesh.zones.items()
            if kind == OVERSET and zone.start <= mesh.faces(name).owner[0] < zone.stop
        ]
        if not rim or zone.kind != "fluid":
            continue
        own = mesh.fluid_index[zone.start : zone.stop]
        others = np.setdiff1d(np.arange(len(centres)), own)
        points = np.vstack([mesh.surface(name).centres for name in rim])
        normals = np.vstack([mesh.surface(name).normals for name in rim])
        live[np.concatenate([mesh.adjacent(name) for name in rim])] = False
        if len(others):
            nearest = KDTree(points).query(centres[others])[1]
            heights = np.einsum("ci,ci->c", centres[others] - points[nearest], normals[nearest])
            live[others[heights < 0]] = False
            beneath = others[KDTree(centres[others]).query(centres[own])[1]]
            live[own[volumes[own] > volumes[beneath]]] = False
    return live
