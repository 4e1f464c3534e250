"""Physics-informed reduced-order models of Ansys Fluent results.

Names load on first use, so that importing the package costs neither torch nor VTK.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Case": "flow.case",
    "DesignModel": "rom.designs.model",
    "Designs": "flow.designs",
    "Flow": "flow.flow",
    "InputError": "flow.errors",
    "Model": "rom.model",
    "along_line": "flow.points",
    "at_points": "flow.points",
    "first_plan": "rom.designs.plan",
    "fit": "rom.fit",
    "forces": "flow.forces",
    "load_model": "rom.store",
    "measure": "flow.measure",
    "next_designs": "rom.designs.plan",
    "open_case": "open",
    "open_designs": "read.designs",
    "plot_field": "show.plots",
    "plot_force": "show.plots",
    "point_samples": "read.monitors",
    "propose_probes": "rom.probes",
    "push": "live",
    "read_table": "read.samples",
    "record": "live",
    "report": "show.report",
    "run_designs": "live",
    "score": "flow.scores",
    "statistic": "flow.statistics",
    "to_multiblock": "write.grid",
    "to_pyvista": "write.grid",
    "view": "show.view",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
