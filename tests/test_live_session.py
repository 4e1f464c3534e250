"""A session as a Case, and a flow pushed back into one."""

import os
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from exact import annulus
from live_fixtures import RING, STEP, certificates, fields, join, serve, wave  # noqa: F401
from made_flows import EVERY_SHAPE, case_on, least_squares_model, mesh_of

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.forces import forces
from fluent_rom.flow.mesh import CellZone, Mesh
from fluent_rom.live import push, record, run_designs
from fluent_rom.open import open_case
from fluent_rom.write.formats import write
from fluent_rom.write.grid import to_pyvista

# ruff: noqa: F811

TWO_ZONES = Mesh(
    2,
    lambda: RING.nodes,
    [CellZone("near", "fluid", 0, 40), CellZone("far", "fluid", 40, RING.cell_count)],
    RING.face_zones.values(),
)


def assert_is_the_wave(case, time=40 * STEP):
    for name, exact in fields(case.geometry.centres, time).items():
        assert case.snapshot().field(name) == pytest.approx(exact, abs=1e-6)


@pytest.mark.parametrize(("lists_shear", "dtype"), [(True, np.float64), (False, np.float32)])
def test_a_session_opens_as_a_case(join, tmp_path, lists_shear, dtype):
    fluent, session = join(flow=wave(TWO_ZONES), lists_shear=lists_shear, dtype=dtype)
    fluent.ghosts, fluent.centroid_width = 3, 2 if lists_shear else 3
    fluent.rp["reference-density"] = "1.225"  # left at its default, and not the fluid's
    fluent.rp["monitor/report-definitions"] = (
        '(((name . "cd") (report-definition drag (force-vector 0. 1. 0.) '
        f"(thread-ids {fluent.ids['cylinder']}))))"
    )
    case = open_case(session, reference_area=2.0)
    fluent.calculate(3)

    assert_is_the_wave(case)
    assert case.times.tolist() == [2.5]
    assert case.mesh.zones == TWO_ZONES.zones
    assert case.mesh.volumes.sum() == pytest.approx(RING.volumes.sum())
    known = case.conditions
    assert (known.density, known.viscosity, known.time_step) == (1, 1.5e-5, STEP)
    assert (known.reference.density, known.reference.area) == (1.225, 2.0)
    assert (known.body, known.reports[0].direction) == (("cylinder",), (0, 1))
    assert known.inflow == pytest.approx((0.09, 0))
    wall, exact = RING.surface("cylinder"), wave()(40)
    force = exact.field("pressure", "cylinder") @ wall.areas
    force += wall.sizes @ exact.vector("wall-shear", "cylinder")
    assert forces(case)[["force_x", "force_y"]].to_numpy()[0] == pytest.approx(force, rel=1e-6)
    assert to_pyvista(case).n_cells == RING.cell_count
    write(case, tmp_path / "now.vtu")
    assert_is_the_wave(open_case(tmp_path / "now.vtu"))
    assert not fluent.commands
    assert session.is_active()


def test_cells_of_every_shape_arrive_whole(join):
    _, session = join(flow=wave(mesh_of([loops for loops, _, _ in EVERY_SHAPE])))
    case = open_case(session)
    assert_is_the_wave(case)
    assert sorted(case.mesh.volumes) == pytest.approx(sorted(size for *_, size in EVERY_SHAPE))


def test_only_what_is_constant_counts_as_prescribed(join):
    fluent, session = join()
    fluent.settings["fluid"]["fluid"]["porous-zone"] = {"porous?": True}
    fluent.settings["wall"] = {"cylinder": {"momentum": {"shear-condition": "Specified Shear"}}}
    known = open_case(session).conditions
    assert known.other_physics == ("porous zone",)
    assert known.boundaries["cylinder"].velocity is None


def test_a_steady_session_opens_and_cannot_be_recorded(join, tmp_path):
    fluent, session = join()
    fluent.switches["rp-unsteady?"] = False
    assert open_case(session).times.tolist() == [0]
    with pytest.raises(InputError, match="steady"):
        record(session, tmp_path, steps=2)


def test_what_the_client_passes_over_in_silence_is_an_error(join):
    fluent, session = join(lists_shear=False)
    for fluent.cut_short, message in [
        ("SV_U", "SV_U of .* is cut short"),
        ("mesh", "95 of the 96 cells"),
        ("no message", "wall shear of cylinder"),
    ]:
        with pytest.raises(InputError, match=message):
            open_case(session)
    fluent.cut_short = "empty surface"
    with pytest.warns(match="not available"), pytest.raises(InputError, match="cut short"):
        open_case(session)


def test_a_session_that_cannot_be_read_names_the_remedy(join):
    fluent, session = join()
    fluent.inactive.add("setup/boundary-conditions")
    with pytest.raises(InputError, match=r"could not answer setup\.boundary.*inactive"):
        open_case(session)
    fluent.iterating = True
    with pytest.raises(InputError, match="is calculating"):
        open_case(session)
    fluent.switches["data-valid?"] = False
    with pytest.raises(InputError, match="Initialise"):
        open_case(session)
    with pytest.raises(InputError, match="not a PyFluent session"):
        open_case(7)


@pytest.mark.parametrize(("seed", "dtype"), [(1, np.float64), (2, np.float32)])
def test_push_saves_first_and_puts_each_value_in_its_cell(join, seed, dtype):
    fluent, session = join(flow=wave(TWO_ZONES), seed=seed, dtype=dtype)
    model = least_squares_model(case_on(RING, fields, 2 + np.arange(8) / 8))
    fluent.files.add("before-push-1.dat.h5")

    assert push(model, session, time=9.3) == "before-push-2.cas.h5"
    assert fluent.commands == [("write-case-data", {"file-name": "before-push-2.cas.h5"})]
    assert fluent.calls.index("ExecuteCommand") < fluent.calls.index("SetSvarData")
    assert_is_the_wave(open_case(session), time=9.3)


def test_push_sends_nothing_unless_it_is_sound_and_saved(join):
    fluent, session = join()

    def diverged(centres, time):
        return fields(centres, time) | {"y-velocity": np.r_[np.nan, centres[1:, 0]]}

    for flow, message in [
        (case_on(annulus(np.geomspace(0.5, 8, 7), 12), fields), "72 cells .* not Fluent's 96"),
        (case_on(RING.moved(lambda: RING.nodes + 0.3), fields), "not Fluent's"),
        (case_on(RING, diverged), "y-velocity"),
    ]:
        with pytest.raises(InputError, match=message):
            push(flow, session)
    assert not fluent.commands
    fluent.can_save = False
    with pytest.raises(InputError, match="did not save"):
        push(case_on(RING, fields), session)
    assert "SetSvarData" not in fluent.calls


def test_a_push_that_does_not_hold_names_the_backup(join):
    fluent, session = join()
    fluent.before["GetSvarData"] = fluent.written.clear
    with pytest.raises(InputError, match=r"did not keep.*before-push-1\.cas\.h5"):
        push(case_on(RING, fields), session)


@pytest.mark.skipif(
    not (os.environ.get("FLUENT_ROM_LIVE_CASE") and any("AWP_ROOT" in n for n in os.environ)),
    reason="needs Fluent, and FLUENT_ROM_LIVE_CASE: a transient .cas.h5 with its data beside it",
)
def test_a_real_fluent_records_what_it_saves(tmp_path):
    import ansys.fluent.core as pyfluent

    path = os.path.abspath(os.environ["FLUENT_ROM_LIVE_CASE"])  # noqa: PTH100
    launch = {"dimension": open_case(path).dimension, "processor_count": 2, "cwd": str(tmp_path)}
    with pyfluent.launch_fluent(case_data_file_name=path, **launch) as session:
        recorded = record(session, tmp_path / "recording", steps=2)
        backup = push(recorded, session)
        viscosity = recorded.conditions.viscosity
        plan = pd.DataFrame({"viscosity": [2 * viscosity]})
        with pytest.raises(InputError, match="have not repeated"):
            run_designs(plan, tmp_path / "runs", session=session, model=recorded, steps=3)
        assert open_case(session).conditions.viscosity == viscosity
    begun = open_case(tmp_path / "runs" / "design_01.unfinished")
    assert begun.conditions.viscosity == pytest.approx(2 * viscosity)
    saved = open_case(tmp_path / backup.replace(".cas", ".dat"))
    ours, theirs = (forces(case).iloc[-1] for case in (recorded, saved))
    for name in ("time", "cd_pressure", "cd_viscous", "force_x"):
        assert ours[name] == pytest.approx(theirs[name], rel=1e-5)
    loose = {"boundaries": {}, "inflow": None, "body": (), "reports": ()}
    assert replace(recorded.conditions, **loose) == replace(saved.conditions, **loose)
