"""Small meshes and solutions, written as Fluent's case and data files."""

import gzip
from dataclasses import dataclass, field

import h5py
import numpy as np
from exact import annulus

from fluent_rom.flow.mesh import Mesh

CODES = {"interior": 2, "wall": 3, "pressure-outlet": 5, "symmetry": 7, "velocity-inlet": 10}
CODES |= {"axis": 37, "parent-face": 31, "fluid": 1, "solid": 1, "parent-cell": 32, "overset": 25}
NUMBERS = {"SV_P": 1, "SV_FLUX": 18, "SV_WALL_SHEAR": 19, "SV_DENSITY": 101, "SV_MU_LAM": 102}
NUMBERS |= {"SV_U": 111, "SV_V": 112, "SV_W": 113}


def pressure(points, time):
    return points[:, 0] - 2 * points[:, 1] + time


@dataclass
class Setup:
    """Uniform flow along x, with `pressure` and a wall shear of 3 Pa along x."""

    mesh: Mesh = field(default_factory=lambda: annulus([0.5, 1, 2], 8))
    density: float = 2.0
    speed: float = 0.5
    switches: tuple = ("rp-unsteady?",)
    variables: str = ""

    def zones(self):
        """Id, name, kind, first and last id, and place."""
        rows = [
            (z.name, z.kind, z.start + 1, z.stop, "cells") for z in self.mesh.cell_zones.values()
        ]
        last = 0
        for zone in self.mesh.face_zones.values():
            rows.append((zone.name, zone.kind, last + 1, last := last + zone.count, "faces"))
        return [(number, *row) for number, row in enumerate(rows, 9)]

    def settings(self):
        switches = " ".join(f"({name} . #t)" for name in self.switches)
        fluid = f"(density (constant . {self.density})) (viscosity (constant . 0.01))"
        variables = (
            f"(37 (\n(case-config ({switches}))\n(materials ((oil fluid {fluid})))\n"
            f"(physical-time-step 0.25)\n(reference-area 4.)\n{self.variables}))"
        )
        inlet = f"(velocity-spec . 1) (u (constant . {self.speed})) (v . 0) (w . 0)"
        given = {"fluid": "(material . oil)", "velocity-inlet": inlet}
        zones = [
            f"(39 ({n} {k} {name} 1)(\n {given.get(k, '')}\n))" for n, name, k, *_ in self.zones()
        ]
        return variables, "\n".join(zones)

    def fields(self, time):
        """Variable, zone id, place, first id and values."""
        mesh = self.mesh
        for number, name, kind, first, last, place in self.zones():
            if kind not in ("fluid", *mesh.boundaries.values()) or kind == "parent-face":
                continue
            if place == "cells":
                points = mesh.centres[mesh.fluid_index[first - 1 : last]]
            else:
                points = mesh.surface(name).centres
            ones = np.ones(len(points))
            values = {"SV_P": pressure(points, time), "SV_U": ones * self.speed * (kind != "wall")}
            values |= dict.fromkeys(["SV_V", "SV_W"][: mesh.dimension - 1], 0 * ones)
            if place == "cells":
                values |= {"SV_DENSITY": self.density * ones, "SV_MU_LAM": 0.01 * ones}
            else:
                surface = mesh.surface(name)
                radii = points[:, 1] if "rp-axi?" in self.switches else 1
                values["SV_FLUX"] = self.density * values["SV_U"] * surface.areas[:, 0] * radii
                if kind == "wall":
                    values["SV_WALL_SHEAR"] = np.outer(surface.sizes * radii, [-3, 0, 0])
            for variable, array in values.items():
                yield variable, number, place, first, array


def clock(time):
    return f"(37 (\n(flow-time {time})\n(time-step {round(time / 0.25)})\n))"


def _section(index, header, rows, real):
    """`real` is None for ASCII, or a type such as "<f8"."""
    is_real = np.asarray(rows[0]).dtype.kind == "f"
    if real is None:
        lines = (" ".join(f"{x:.17g}" if is_real else f"{x:x}" for x in np.ravel(r)) for r in rows)
        return f"({index} ({header})(\n{chr(10).join(lines)}\n))\n".encode()
    index += 2000 if real.endswith("4") else 3000
    body = np.concatenate([np.ravel(r) for r in rows]).astype(real if is_real else real[0] + "i4")
    return (
        f"({index} ({header})\n(".encode()
        + body.tobytes()
        + (f")\nEnd of Binary Section   {index})\n".encode())
    )


def _save(path, real, parts):
    machine = 23 if real and real[0] == ">" else 60
    data = f'(0 "fluent")\n(4 ({machine} 0 0 1 2 4 4 4 8 4 4))\n'.encode() + b"".join(parts)
    path.write_bytes(gzip.compress(data) if path.suffix.lower() == ".gz" else data)


def _legacy_case(path, setup, real):
    mesh, (variables, zones) = setup.mesh, setup.settings()
    parts = [f"(2 {mesh.dimension})\n{variables}\n".encode()]
    for number, ids in enumerate(np.array_split(np.arange(len(mesh.nodes)), 2)[::-1], 1):
        header = f"{number} {ids[0] + 1:x} {ids[-1] + 1:x} 1 {mesh.dimension}"
        parts.append(_section(10, header, mesh.nodes[ids], real))
    for number, name, kind, first, last, place in setup.zones():
        header = f"{number:x} {first:x} {last:x} {CODES[kind]:x}"
        if place == "cells":
            parts.append(f"(12 ({header} 7))\n".encode())
            continue
        faces = mesh.faces(name)
        far = np.full(len(faces.owner), -1) if faces.neighbour is None else faces.neighbour
        loops = np.split(faces.nodes + 1, faces.offsets[1:-1])
        mixed = mesh.dimension == 3
        rows = [
            [*[len(loop)] * mixed, *loop, c0 + 1, c1 + 1]
            for loop, c0, c1 in zip(loops, faces.owner, far, strict=True)
        ]
        parts.append(_section(13, f"{header} {5 if mixed else 2}", rows, real))
    _save(path, real, [*parts, zones.encode()])


def _legacy_data(path, setup, time, real):
    parts = [f"{clock(time)}\n".encode()]
    for variable, zone, _, first, values in setup.fields(time):
        width = values.size // len(values)
        header = f"{NUMBERS[variable]} {zone} {width} 0 1 {first} {first + len(values) - 1}"
        parts.append(_section(300, header, values, real))
    _save(path, real, parts)


def _block(file, name, first, values=None, count=None):
    item = file.create_group(name) if values is None else file.create_dataset(name, data=values)
    last = first + (count or len(values)) - 1
    item.attrs.update(minId=np.uint64([first]), maxId=np.uint64([last]))
    return item


def _cff_case(path, setup):
    mesh, zones = setup.mesh, setup.zones()
    with h5py.File(path, "w") as file:
        if ".msh" not in path.name:
            for name, text in zip(("Rampant", "Thread"), setup.settings(), strict=True):
                file[f"settings/{name} Variables"] = np.bytes_([text])
        group = file.create_group("meshes/1")
        group.attrs.update(dimension=[mesh.dimension], nodeCount=[len(mesh.nodes)])
        group.attrs.update(cellCount=[mesh.cell_count], faceCount=[zones[-1][4]])
        _block(group, "nodes/coords/7", 1, mesh.nodes)
        for place in ("cells", "faces"):
            ids, names, kinds, firsts, lasts, _ = zip(
                *(z for z in zones if z[5] == place), strict=True
            )
            table = group.create_group(f"{place}/zoneTopology")
            table.update(id=ids, minId=firsts, maxId=lasts, name=np.bytes_([";".join(names)]))
            table["zoneType"] = [CODES[kind] for kind in kinds]
        for number, name, _, first, _, place in zones:
            if place == "faces":
                faces = mesh.faces(name)
                loops = _block(group, f"faces/nodes/{number}", first, count=len(faces.owner))
                loops.update(nnodes=np.diff(faces.offsets), nodes=faces.nodes + 1)
                _block(group, f"faces/c0/{number}", first, faces.owner + 1)
                if faces.neighbour is not None:
                    _block(group, f"faces/c1/{number}", first, faces.neighbour + 1)


def write_case(path, setup=None, real="<f8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.lower() == ".h5":
        _cff_case(path, setup or Setup())
    else:
        _legacy_case(path, setup or Setup(), real)
    return path


def write_data(path, time, setup=None, real="<f8", case_name=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.lower() != ".h5":
        _legacy_data(path, setup or Setup(), time, real)
        return path
    with h5py.File(path, "w") as file:
        file["settings/Data Variables"] = np.bytes_([clock(time)])
        file["settings/Case File"] = np.bytes_([case_name])
        for variable, zone, place, first, values in (setup or Setup()).fields(time):
            _block(file, f"results/1/phase-1/{place}/{variable}/{zone}", first, values)
    return path


def write_export(path, points, fields, counter="cellnumber"):
    names = [counter, *(f"{axis}-coordinate" for axis in "xyz"[: points.shape[1]]), *fields]
    rows = np.column_stack([np.arange(len(points)) + 1, points, *fields.values()])
    formats = ["%10d"] + ["%16.9E"] * (len(names) - 1)
    np.savetxt(path, rows, formats, ",", header=",".join(names), comments="")
    return path
