"""Fluent's legacy format: .cas, .msh, .dat and .cdat."""

import re
from functools import cached_property
from pathlib import Path

import numpy as np

from fluent_rom.flow.fields import Array
from fluent_rom.read import sections as kind
from fluent_rom.read.native import CaseFile, DataFile, Zone
from fluent_rom.read.scheme import Variables, damaged
from fluent_rom.read.sections import Section, content, head, integers, reals, sections, text
from fluent_rom.read.solution import FIELDS

# A comment before each section names its variable. These serve where there is none.
VARIABLES = {
    1: "SV_P",
    3: "SV_T",
    4: "SV_H",
    5: "SV_K",
    6: "SV_D",
    18: "SV_FLUX",
    19: "SV_WALL_SHEAR",
    101: "SV_DENSITY",
    102: "SV_MU_LAM",
    103: "SV_MU_T",
    111: "SV_U",
    112: "SV_V",
    113: "SV_W",
    115: "SV_U_M1",
}
EQUATIONS = {1: "continuity", 14: "x-velocity", 15: "y-velocity", 16: "z-velocity"}
EQUATIONS_OF = {"SV_T": "energy", "SV_H": "energy", "SV_K": "k", "SV_D": "epsilon", "SV_O": "omega"}
VARIABLE_COMMENT = re.compile(r'\(0 "(SV_\w+)(?:, domain (\d+))?')
VARIABLES_START = re.compile(rb"\(37\s*\(")


class LegacyCase(CaseFile):
    def __init__(self, path: Path) -> None:
        self.path, self.dimension = path, 0
        variables, self._cortex, settings = "", "", []
        tables: dict[int, list[Section]] = {kind.NODES: [], kind.CELLS: [], kind.FACES: []}
        declared, last_index = {}, None
        with content(path) as data:
            for section in sections(data, path):
                last_index = section.index
                if section.index == kind.DIMENSION:
                    self.dimension = 3 if "3" in text(data, section) else 2
                elif section.index == kind.VARIABLES:
                    variables += text(data, section)
                elif section.index == kind.CORTEX:
                    self._cortex += text(data, section)
                elif section.index in kind.ZONES:
                    settings.append(text(data, section))
                elif section.index in tables and not section.header[0]:
                    declared[section.index] = section.header[2]
                elif section.index in tables and section.header[2] >= section.header[1]:
                    tables[section.index].append(section)
        self._variables = Variables(variables, path)
        self._nodes = sorted(tables[kind.NODES], key=lambda section: section.header[1])
        self._faces = {section.header[1] - 1: section for section in tables[kind.FACES]}
        for section in [*self._nodes, *self._faces.values()]:
            if section.header[2] - section.header[1] >= section.stop - section.start:
                raise damaged(path, f"section {section.index} claims more than it holds")
        self.node_count = 0
        for _, first, last, *rest in (section.header for section in self._nodes):
            if first != self.node_count + 1:
                raise damaged(path, f"its zones of nodes overlap or leave a gap at {first}")
            self.node_count, self.dimension = last, self.dimension or [*rest, 0, 0][1]
        if not self.node_count:
            raise damaged(path, "it has no nodes")
        ranges = [
            (Zone(section.header[0], place, section.header[1] - 1, section.header[2]), code)
            for place, index in [("cells", kind.CELLS), ("faces", kind.FACES)]
            for section in tables[index]
            for code in section.header[3:4]
        ]
        self.declare(ranges, "\n".join(settings))
        held = self.node_count, self.cell_count, self.face_count
        for index, count in zip(tables, held, strict=True):
            if declared.get(index, count) != count:
                raise damaged(path, f"section {index} claims {declared[index]} items, not {count}")
        for zone in self.zones.values():
            unnamed = zone.id not in self._settings and zone.kind != "shadow"
            if unnamed and self.config and (last_index in kind.ZONES or not settings):
                raise damaged(path, f"it ends before the settings of zone {zone.id}")

    @property
    def variables(self) -> Variables:
        return self._variables

    @property
    def interface_variables(self) -> Variables:
        return Variables(self._cortex, self.path)

    def read_nodes(self) -> Array:
        parts = []
        for section in self._nodes:
            _, first, last, _, width = (*section.header, self.dimension, self.dimension)[:5]
            if width < self.dimension:
                raise damaged(self.path, "its nodes lack a coordinate")
            values = reals(self.path, section, (last - first + 1) * width)
            parts.append(values.reshape(-1, width)[:, : self.dimension])
        return np.concatenate(parts)

    def read_faces(self, zone: Zone) -> tuple[Array, Array, Array, Array]:
        section = self._faces[zone.start]
        numbers, corners = integers(self.path, section), (*section.header, 0)[4]
        if corners in (2, 3, 4):
            if len(numbers) == zone.count * (corners + 2):
                rows = numbers.reshape(zone.count, -1)
                return np.full(zone.count, corners), rows[:, :-2].ravel(), rows[:, -2], rows[:, -1]
        elif len(starts := _record_starts(numbers)[: zone.count + 1]) > zone.count:
            starts, stops = starts[:-1], starts[1:]
            if 0 <= len(numbers) - stops[-1] <= bool(section.real):
                is_node = np.arange(len(numbers)) < stops[-1]
                is_node[starts] = is_node[stops - 2] = is_node[stops - 1] = False
                return numbers[starts], numbers[is_node], numbers[stops - 2], numbers[stops - 1]
        raise damaged(self.path, f"zone {zone.name} does not hold its {zone.count} faces")


def _record_starts(numbers: Array) -> Array:
    """Where each record (n, n nodes, c0, c1) starts, and then where the last whole one ends.

    Each start follows from the one before, so SciPy walks the chain in place of a Python loop.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    size = len(numbers)
    following = np.r_[np.arange(size) + numbers + 3, 0]
    following[(following > size) | np.r_[numbers < 2, True]] = 0
    links = following.astype(np.int32), np.arange(size + 2, dtype=np.int32)
    chain = csr_array((np.ones(size + 1), *links), shape=(size + 1, size + 1))
    return breadth_first_order(chain, 0, return_predecessors=False)


class LegacyData(DataFile):
    def __init__(self, path: Path) -> None:
        self.path = path
        variables = Variables(_variables_text(path), path)
        self.describe(variables)
        self._derived = [str(item[1]) for item in variables.items("cfd-post-data") if item[1:]]

    @cached_property
    def _index(self) -> tuple[list[int], dict[int, dict[str, Section]], dict[str, Section]]:
        """The counts of cells, faces and nodes; the fields of each zone; the residuals."""
        counts: list[int] = []
        fields: dict[int, dict[str, Section]] = {}
        residuals, names, named = {}, dict(VARIABLES), None
        storage = {field: variable for variable, field in FIELDS.items() if variable != "SV_FLUX"}
        with content(self.path) as data:
            for section in sections(data, self.path):
                if section.index == kind.COMMENT:
                    named = VARIABLE_COMMENT.match(text(data, section))
                    continue
                if section.index == kind.COUNTS:
                    counts = [int(word) for word in re.findall(r"\d+", text(data, section))[1:]]
                elif section.index == kind.FIELD:
                    number, zone, _, _, domain = section.header[:5]
                    if named:
                        names[number], domain = named[1], int(named[2] or domain)
                    if number in names:
                        phase = f"phase-{domain}-" if domain > 1 else ""
                        fields.setdefault(zone, {})[phase + names[number]] = section
                elif section.index == kind.DERIVED_FIELD:
                    number, zone = section.header[:2]
                    if 1 <= number <= len(self._derived):
                        name = self._derived[number - 1]
                        fields.setdefault(zone, {}).setdefault(storage.get(name, name), section)
                elif section.index == kind.RESIDUALS:
                    number = section.header[1]
                    name = EQUATIONS.get(number) or EQUATIONS_OF.get(names.get(number, ""), "")
                    residuals[name or f"equation-{number}"] = section
                named = None
        if not fields:
            raise damaged(self.path, "it holds no field")
        return counts, fields, residuals

    def fits(self, case: CaseFile) -> bool:
        counts, fields, _ = self._index
        active = sum(zone.count for zone in case.zones.values() if zone.place == "cells")
        if counts and counts[0] not in (case.cell_count, active):
            return False
        sizes = {zone.id: zone.count for zone in case.zones.values()}
        held = {
            (zone, _count(section))
            for zone, named in fields.items()
            for name, section in named.items()
            if name in ("SV_P", "SV_U", "SV_FLUX") and _count(section) > 0
        }
        return all(
            sizes[zone] == count if zone in sizes else zone in case.zone_ids or case.has_interfaces
            for zone, count in held
        )

    def stored(self, zone: Zone) -> dict[str, int]:
        named = self._index[1].get(zone.id, {})
        current = (name for name in named if not name.endswith(("_M1", "_M2")))
        return {name: named[name].header[2] for name in current if named[name].header[2]}

    def read(self, variable: str, zone: Zone, most: int | None = None) -> Array | None:
        section = self._index[1].get(zone.id, {}).get(variable)
        if section is None or not section.header[2]:
            return None
        width, count = section.header[2], zone.count
        if _count(section) != count:
            raise damaged(self.path, f"{variable} does not fill the zone {zone.name}")
        if most is not None and section.real:
            count = min(most, count)
        return reals(self.path, section, count * width).reshape(count, width)[:most]

    def residuals(self) -> dict[str, Array]:
        return {
            name: reals(self.path, section, 3 * section.header[0]).reshape(-1, 3)
            for name, section in self._index[2].items()
            if section.header[2] == 1
        }


def _count(field: Section) -> int:
    return field.header[6] - field.header[5] + 1


def _variables_text(path: Path) -> str:
    """The solver's variables, for which only the start of a packed file is unpacked."""
    size = 1 << 16
    while True:
        data = head(path, size)
        start = VARIABLES_START.search(data)
        if start and (stop := kind.NEXT_SECTION.search(data, start.end())):
            return data[start.start() : stop.start()].decode(errors="replace")
        if len(data) < size or not start:
            raise damaged(path, "it lacks the solver's variables or the fields after them")
        size *= 8
