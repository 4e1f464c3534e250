"""Second-order finite-volume operators on a mesh, as sparse matrices.

They act on nodes: the cells, followed by one node at the centre of each boundary face.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from scipy import sparse

from fluent_rom.flow.fields import Array
from fluent_rom.flow.mesh import Mesh

Matrix: TypeAlias = sparse.csr_array


def scaled(factors: Array, matrix: Matrix) -> Matrix:
    return sparse.diags_array(factors) @ matrix


class Links:
    """Each face between its two nodes, in units of `length`. Interior faces come first."""

    def __init__(self, mesh: Mesh, length: float) -> None:
        inner = [name for name in mesh.face_zones if _is_inside_fluid(mesh, name)]
        zones, axes = [*inner, *mesh.boundaries], mesh.dimension
        self.cells = len(mesh.centres)
        self.owner = np.concatenate([mesh.adjacent(zone) for zone in zones])
        beyond = np.concatenate([mesh.fluid_index[mesh.faces(zone).neighbour] for zone in inner])
        self.is_inner = np.arange(len(self.owner)) < len(beyond)
        neighbour = np.r_[beyond, self.cells + np.arange(len(self.owner) - len(beyond))]
        faces = np.vstack([mesh.surface(zone).centres for zone in zones])
        nodes = np.vstack([mesh.centres, faces[~self.is_inner]])
        self.areas = np.vstack([mesh.surface(z).areas for z in zones]) / length ** (axes - 1)
        self.volumes = mesh.volumes / length**axes
        self.near, self.far = ((faces - nodes[ends]) / length for ends in (self.owner, neighbour))
        self.steps = self.near - self.far
        self.conductance = (self.areas**2).sum(axis=1) / self.across(self.steps)

        identity = sparse.eye_array(len(nodes), format="csr")
        self.own, self.other = identity[self.owner], identity[neighbour]
        self.difference = self.other - self.own
        self.divergence = scaled(1 / self.volumes, Matrix(-self.difference.T)[: self.cells])
        self.faces_of_cell = abs(Matrix(self.difference.T))[: self.cells]
        self.neighbours = self.faces_of_cell @ self.faces_of_cell.T

    def across(self, vectors: Array) -> Array:
        return np.einsum("fi,fi->f", vectors, self.areas)


def _is_inside_fluid(mesh: Mesh, name: str) -> bool:
    zone = mesh.face_zones[name]
    return zone.kind == "interior" and zone.count > 0 and mesh.adjacent(name)[0] >= 0


class Stencils:
    """With `least_squares`, Fluent's default: gradients by least squares, and face values
    reconstructed from both sides. Otherwise Green-Gauss gradients and linear interpolation.
    """

    def __init__(self, links: Links, least_squares: bool) -> None:
        inner = links.is_inner.astype(float)
        share = links.across(links.near) / links.across(links.steps)
        linear = links.own + scaled(share, links.difference)
        gradient = _least_squares(links) if least_squares else _gauss(links, linear)

        def rise(vectors: Array, side: Matrix) -> Matrix:
            """Along a vector at each face. A boundary face has its value, and needs no slope."""
            to_faces = scaled(inner, side[:, : links.cells])
            return _combination(vectors.T, [to_faces @ part for part in gradient])

        from_owner = links.other - scaled(inner, links.difference) + rise(links.near, links.own)
        from_neighbour = links.other + rise(links.far, links.other)
        # Second-order upwind is central + sign(flux) * upwind.
        self.central = (from_owner + from_neighbour) / 2
        self.upwind = (from_owner - from_neighbour) / 2
        self.face_value = self.central if least_squares else linear
        self.pressure_gradient = _gauss(links, self.face_value)
        skew = links.areas - links.conductance[:, None] * links.steps
        self.linear = linear
        self.diffusion = scaled(links.conductance, links.difference) + rise(skew, linear)
        self.laplacian = links.divergence @ self.diffusion
        # What a difference across a face sees and the cells' gradients do not: a chequerboard.
        self.wiggle = scaled(inner, links.difference) - rise(links.steps, linear)


def _gauss(links: Links, face_value: Matrix) -> list[Matrix]:
    return [links.divergence @ scaled(area, face_value) for area in links.areas.T]


def _least_squares(links: Links) -> list[Matrix]:
    weighted = links.steps / np.linalg.norm(links.steps, axis=1, keepdims=True)
    products = np.einsum("fi,fj->fij", weighted, links.steps)
    normal = links.faces_of_cell @ products.reshape(len(products), -1)
    inverse = np.linalg.inv(normal.reshape(-1, *products.shape[1:]))
    sums = [links.faces_of_cell @ scaled(column, links.difference) for column in weighted.T]
    return [_combination(row, sums) for row in inverse.transpose(1, 2, 0)]


def _combination(factors: Array, matrices: Sequence[Matrix]) -> Matrix:
    parts = [scaled(factor, matrix) for factor, matrix in zip(factors, matrices, strict=True)]
    return sum(parts[1:], parts[0])
