"""A ring of cells round a cylinder, laid over a channel."""

import h5py
import numpy as np
import pytest
from exact import annulus, edge_zone, rectangle
from fluent_writers import Setup, write_case, write_data, write_export
from solutions import SMALL, kovasznay, named

import fluent_rom as fr
from fluent_rom.flow.case import Case
from fluent_rom.flow.conditions import Conditions
from fluent_rom.flow.memory import ArraySnapshot
from fluent_rom.flow.mesh import CellZone, Mesh
from fluent_rom.flow.points import at_points

CHANNEL = rectangle(np.linspace(-4, 4, 17), np.linspace(-3, 3, 13))
RING = annulus(np.linspace(0.5, 2, 7), 32)
SOLVE, RECEPTOR, DONOR, DEAD = (1 << bit for bit in range(24, 28))


def overlaid():
    cells, zones = CHANNEL.cell_count, list(CHANNEL.face_zones.values())
    kinds = {"interior": "interior", "cylinder": "wall", "inlet": "overset", "outlet": "overset"}
    for name, kind in kinds.items():
        faces = RING.faces(name)
        edges = faces.nodes.reshape(-1, 2) + len(CHANNEL.nodes)
        behind = None if faces.neighbour is None else faces.neighbour + cells
        zones.append(edge_zone(f"ring-{name}", kind, edges, faces.owner + cells, behind))
    ring = CellZone("ring", "fluid", cells, cells + RING.cell_count)
    nodes = np.vstack([CHANNEL.nodes, RING.nodes])
    return Mesh(2, lambda: nodes, [CellZone("channel", "fluid", 0, cells), ring], zones)


MESH = overlaid()
RADII = np.linalg.norm(MESH.centres, axis=1)
IN_RING = np.arange(MESH.cell_count) >= CHANNEL.cell_count
# Fluent's cell types: 2 donor, 1 solve, 0 receptor, -2 dead.
TYPES = np.where(
    IN_RING, RADII < 1.75, np.select([RADII < 0.9, RADII < 1.3, RADII < 2], [-2, 0, 2], 1)
)


def open_files(folder, words=None):
    path = write_case(folder / "run.cas.h5", Setup(MESH))
    write_data(folder / "run.dat.h5", 1.0, Setup(MESH))
    if words is not None:
        records = [[word] + [7, 7, 7] * (word & 0xFF) for word in words]
        with h5py.File(path, "a") as file:
            group = file.create_group("special/Overset_DCI/cells/9")
            group.attrs.update(minId=[1], maxId=[len(words)])
            group["ndata"] = [4 * len(record) for record in records]
            group["data"] = np.concatenate(records).astype("<u4").view("i1")
    return fr.open_case(folder)


def test_the_case_s_connectivity_tells_the_live_cells(tmp_path):
    words = np.select(
        [TYPES == 2, TYPES == 1, TYPES == 0], [SOLVE | DONOR, SOLVE, RECEPTOR | 2], DEAD
    )
    case = open_files(tmp_path, words)
    assert np.array_equal(case.snapshot().live_cells(), TYPES > 0)
    assert not any("overset" in note for note in case.notes)
    assert case.conditions.body == ("ring-cylinder",)
    assert "overset" not in case.mesh.boundaries.values()


@pytest.mark.parametrize("words", [None, [3] * len(TYPES)], ids=["absent", "of another layout"])
def test_without_it_no_dead_cell_counts_and_most_live_ones_do(tmp_path, words):
    case = open_files(tmp_path, words)
    live = case.snapshot().live_cells()
    assert not live[TYPES <= 0].any()
    assert live[TYPES > 0].mean() > 0.9
    assert any("cautious estimate" in note for note in case.notes)


def test_an_export_s_cell_types_are_used(tmp_path):
    fields = {"pressure": RADII, "overset-cell-type": TYPES}
    case = fr.open_case(write_export(tmp_path / "cells.csv", MESH.centres, fields))
    assert np.array_equal(case.snapshot().live_cells(), TYPES > 0)


def test_an_ordinary_mesh_is_all_live(tmp_path):
    write_case(tmp_path / "run.cas.h5")
    assert fr.open_case(write_data(tmp_path / "run.dat.h5", 1.0)).snapshot().live_cells() is None


def test_stale_values_reach_no_score_and_no_reading():
    def flow(factor, stale):
        def snapshot(time):
            speed = np.where(TYPES > 0, factor * time, stale)
            fields = {"x-velocity": speed, "overset-cell-type": TYPES}
            return ArraySnapshot(MESH, time, {None: fields})

        return Case("made", MESH, Conditions(steady=False), [snapshot(1), snapshot(3)])

    case = flow(1, 99)
    result = fr.score(flow(1.1, -5), case)
    assert result.errors["x-velocity"] == pytest.approx(0.1)
    assert result.fluctuation["x-velocity"] == pytest.approx(np.sqrt((0.1**2 + 0.3**2) / 2))
    assert fr.measure(case, 3, "channel", fields="x-velocity")["x-velocity@channel"][
        0
    ] == pytest.approx(3)
    # The centre of a dead cell that the ring covers, and one inside the cylinder.
    values = at_points(case, [(0.75, 0.25), (0.25, 0.25)])["x-velocity"]
    assert values.tolist() == pytest.approx([3, np.nan], nan_ok=True)


def test_no_dead_cell_reaches_a_fit():
    fields = named(kovasznay)(MESH.centres / 8 + (0.5, 0), 0.0)
    cells = {name: np.where(TYPES > 0, values, 1e6) for name, values in fields.items()}
    snapshot = ArraySnapshot(MESH, 0.0, {None: cells})
    snapshot.live_cells = lambda: TYPES > 0
    case = Case("overlaid", MESH, Conditions(other_physics=("source terms",)), [snapshot])
    assert fr.score(fr.fit(case, method=SMALL, steps=100), case).errors["x-velocity"] < 0.05
