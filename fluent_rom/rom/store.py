"""The model file: arrays in safetensors, and everything else as JSON in its header."""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields, is_dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from fluent_rom.flow.conditions import Boundary, Conditions, ForceReport, Reference, Structure
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.flow.files import replacing
from fluent_rom.flow.geometry import Cloud, Geometry, Surface
from fluent_rom.flow.mesh import CellZone, Faces, FaceZone, Mesh
from fluent_rom.rom.basis import Harmonics, Modulated, Staged
from fluent_rom.rom.designs.model import Basis, DesignModel
from fluent_rom.rom.designs.regression import Regression
from fluent_rom.rom.model import Model, Modes
from fluent_rom.rom.pod_basis import Coefficients

FORMAT = "fluent-rom"
FORMAT_VERSION = 1
BASES: dict[str, type] = {
    "harmonics": Harmonics,
    "modulated": Modulated,
    "staged": Staged,
    "pod": Coefficients,
}


def save_model(model: Model, path: Path) -> None:
    write_file(
        path,
        {
            "name": model.name,
            "method": model.method,
            "times": model.times,
            "geometry": pack_geometry(model.geometry),
            "conditions": asdict(model.conditions),
            "basis": _pack_basis(model.basis),
            "modes": [
                {"zone": zone, "field": name, **_shallow(modes)}
                for zone, named in model.modes.items()
                for name, modes in named.items()
            ],
            "motion": model.motion,
            "card": model.card,
            "arrays": model.arrays,
            "notes": model.notes,
        },
        model.sources,
    )


def save_design_model(model: DesignModel, path: Path) -> None:
    content = {k: v for k, v in _shallow(model).items() if k not in ("sources", "_parts")}
    content |= {
        "method": "designs",
        "geometry": pack_geometry(model.geometry),
        "conditions": asdict(model.conditions),
        "bases": [_shallow(basis) for basis in model.bases],
        "regression": _shallow(model.regression),
    }
    write_file(path, content, model.sources)


def load_model(path: str | Path) -> Any:
    """Open the Model or DesignModel that `save` or `fluent-rom fit` wrote."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give the model that `fluent-rom fit` wrote.")
    try:
        content = read_file(path)
        return (_unpack_design_model if "bases" in content else _unpack_model)(content, path)
    except InputError:
        raise
    except (SafetensorError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not a fluent-rom model, or is damaged ({error}). "
            "Make one with `fluent-rom fit`."
        ) from None


def write_file(path: Path, content: Mapping[str, Any], inputs: tuple[Path, ...]) -> None:
    """Write nested lists and dictionaries; each array in them becomes a tensor."""
    tensors: dict[str, Array] = {}

    def set_aside(value: Array | np.generic) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        key = str(len(tensors))
        tensors[key] = np.ascontiguousarray(value)
        return {"$tensor": key}

    text = json.dumps(content, default=set_aside)
    header = {"format": FORMAT, "format_version": str(FORMAT_VERSION), "content": text}
    with replacing(path, inputs) as draft:
        try:
            draft.touch()
            usual = draft.stat().st_mode
            save_file(tensors, draft, header)
            draft.chmod(usual)  # safetensors would leave it private to its owner
        except SafetensorError as error:
            raise InputError(f"{path} could not be written ({error}). Check the disk.") from None


def read_file(path: Path) -> dict[str, Any]:
    with safe_open(path, "numpy") as file:
        header = file.metadata() or {}
        if header.get("format") != FORMAT:
            raise ValueError("its header names no such format")
        if int(header["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {header['format_version']}, and this fluent-rom reads "
                f"up to {FORMAT_VERSION}. Upgrade fluent-rom."
            )
        return json.loads(
            header["content"],
            object_hook=lambda item: (
                file.get_tensor(item["$tensor"]) if item.keys() == {"$tensor"} else item
            ),
        )


def _unpack_model(content: Mapping[str, Any], path: Path) -> Model:
    basis = _unpack_basis(content["basis"])
    count = basis(content["times"][:1]).shape[1]
    modes: dict[str | None, dict[str, Modes]] = {}
    for entry in content["modes"]:
        if len(entry["shapes"]) not in (1, count) or not np.isfinite(entry["shapes"]).all():
            raise ValueError(f"the modes of {entry['field']} are not sound")
        modes.setdefault(entry["zone"], {})[entry["field"]] = Modes(entry["shapes"], entry["level"])
    return Model(
        content["name"],
        unpack_geometry(content["geometry"]),
        unpack_conditions(content["conditions"]),
        basis=basis,
        modes=modes,
        sources=[path],
        **{key: content[key] for key in ("method", "times", "motion", "card", "arrays", "notes")},
    )


def _unpack_design_model(content: Mapping[str, Any], path: Path) -> DesignModel:
    parts = {key: value for key, value in content.items() if key != "method"}
    parts |= {
        "geometry": unpack_geometry(content["geometry"]),
        "conditions": unpack_conditions(content["conditions"]),
        "bases": [Basis(**basis) for basis in content["bases"]],
        "regression": Regression(**content["regression"]),
    }
    model = DesignModel(**parts, sources=(path,))
    arrays = [*content["regression"].values(), *(a for b in model.bases for a in (b.mean, b.modes))]
    if not all(np.isfinite(array).all() for array in arrays):
        raise ValueError("its modes are not sound")
    return model


def _pack_basis(basis: Any) -> dict[str, Any]:
    kind = next(name for name, known in BASES.items() if type(basis) is known)
    parts = {k: _pack_basis(v) if is_dataclass(v) else v for k, v in _shallow(basis).items()}
    return {"kind": kind, "values": parts}


def _unpack_basis(packed: Mapping[str, Any]) -> Any:
    parts = _tupled(packed["values"]).items()
    return BASES[packed["kind"]](
        **{k: _unpack_basis(v) if type(v) is dict else v for k, v in parts}
    )


def pack_geometry(geometry: Geometry) -> dict[str, Any]:
    if not isinstance(geometry, Mesh):
        surfaces = {name: _shallow(geometry.surface(name)) for name in geometry.boundaries}
        return {"points": geometry.centres, "surfaces": surfaces}
    return {
        "nodes": geometry.nodes,
        "cell_zones": [asdict(zone) for zone in geometry.cell_zones.values()],
        "face_zones": [
            {"name": zone.name, "kind": zone.kind, "faces": _shallow(zone.faces)}
            for zone in geometry.face_zones.values()
        ],
    }


def unpack_geometry(packed: Mapping[str, Any]) -> Geometry:
    if "points" in packed:
        surfaces = {name: Surface(**parts) for name, parts in packed["surfaces"].items()}
        return Cloud(packed["points"], surfaces)
    nodes = packed["nodes"]
    face_zones = [
        FaceZone(z["name"], z["kind"], len(z["faces"]["owner"]), partial(Faces, **z["faces"]))
        for z in packed["face_zones"]
    ]
    cell_zones = [CellZone(**zone) for zone in packed["cell_zones"]]
    return Mesh(nodes.shape[1], lambda: nodes, cell_zones, face_zones)


def unpack_conditions(packed: Mapping[str, Any]) -> Conditions:
    nested: dict[str, Any] = {
        "boundaries": {name: Boundary(**_tupled(b)) for name, b in packed["boundaries"].items()},
        "reference": Reference(**packed["reference"]),
        "structure": Structure(**packed["structure"]),
        "reports": tuple(ForceReport(**_tupled(report)) for report in packed["reports"]),
    }
    return Conditions(**_tupled(packed) | nested)


def _shallow(item: Any) -> dict[str, Any]:
    """A dataclass as a dictionary; `asdict` would copy its arrays."""
    return {field.name: getattr(item, field.name) for field in fields(item)}


def _tupled(packed: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(v) if isinstance(v, list) else v for key, v in packed.items()}
