"""Use the window with VTK's own mouse and key events. It runs in a process that has a display."""

import numpy as np
import pyvista as pv
import wakes
from made_flows import EVERY_SHAPE, case_on, least_squares_model, mesh_of, waves, wavy_cylinder

from fluent_rom.show import stage
from fluent_rom.show.subject import Subject, one_flow
from fluent_rom.show.view import _can_render
from fluent_rom.show.window import Window


def drag(window, start, end):
    mouse = window.plotter.iren.interactor
    events = ("MouseMove", "LeftButtonPress", "MouseMove", "LeftButtonRelease")
    for place, event in zip((start, start, end, end), events, strict=True):
        mouse.SetEventInformation(*np.rint(place).astype(int).tolist())
        mouse.InvokeEvent(f"{event}Event")


def slide(window, name, value):
    look = window.sliders[name].GetRepresentation()
    ends = np.array([
        end.GetComputedDoubleDisplayValue(look.GetRenderer())
        for end in (look.GetPoint1Coordinate(), look.GetPoint2Coordinate())
    ])  # fmt: skip
    ends += look.GetRenderer().GetOrigin()
    shares = (np.array([look.value, value]) - look.minimum_value) / (
        look.maximum_value - look.minimum_value
    )
    handle = np.array([look.slider_length * look.GetRenderer().GetSize()[0], 0])
    drag(window, *(ends[0] + handle / 2 + np.outer(shares, ends[1] - ends[0] - handle)))


def click(window, name):
    balloon = window.buttons[name].GetRepresentation().GetBalloon()
    places = ((20, y) for y in range(20, 900, 5))
    drag(window, *2 * [next(place for place in places if balloon.ComputeInteractionState(*place))])


def shown(window, index):
    scene = window.stage.scenes[index]
    return scene.sheet["values"][: len(scene.section.cells)]


def compare_in_2d():
    case = wavy_cylinder()
    model = least_squares_model(case)
    model.modes[None]["pressure-error"] = model.modes[None]["y-velocity"]
    window = Window(Subject(model, case), "x-velocity")
    window.show(interactive_update=True)
    before = window.plotter.screenshot()

    slide(window, "time", 1.25)
    assert np.array_equal(shown(window, 0), case.snapshot(1.25).field("x-velocity"))
    assert list(window.stage.cursors[0].x) == [1.25, 1.25]
    assert (window.plotter.screenshot() != before).mean() > 0.1
    assert len({id(scene.renderer.GetActiveCamera()) for scene in window.stage.scenes}) == 1

    click(window, "pressure-error")
    assert np.array_equal(shown(window, 0), model.snapshot(1.25).field("y-velocity"))
    click(window, "streamlines")
    assert window.stage.scenes[0].lines.n_lines > 10

    click(window, "play")
    window.plotter.iren.interactor.InvokeEvent("TimerEvent")
    assert window.sliders["time"].GetRepresentation().value == window.stage.time == 1.375
    window.plotter.close()


def slice_in_3d():
    window = Window(
        Subject(case_on(mesh_of([s[0] for s in EVERY_SHAPE]), waves), plane="z=0.5"), "pressure"
    )
    window.show(interactive_update=True)
    assert set(window.stage.scenes[0].section.cells) == {0, 1, 2}
    slide(window, "slice", 1.5)
    assert set(window.stage.scenes[0].section.cells) == {3, 4}
    window.plotter.close()


def steady_designs():
    model = wakes.steady_designs()
    window = Window(Subject(one_flow(model), designs=model), "pressure")
    window.show(interactive_update=True)
    assert list(window.sliders) == ["design slope", "design radius"]
    slide(window, "design slope", 2.7)
    slide(window, "design radius", 0.43)
    slope, radius = window.subject.design.values()
    assert abs(slope - 2.7) < 0.02 and abs(radius - 0.43) < 0.002
    exact = wakes.tilted(slope, radius).snapshot().field("pressure")
    assert np.allclose(shown(window, 0), exact, atol=0.02)
    assert np.allclose(np.linalg.norm(window.stage.scenes[0].outline.points, axis=1), radius, 0.01)
    assert f"slope={slope:g}" in window.stage.titles[0].input
    window.plotter.close()


def periodic_designs():
    model = wakes.periodic_designs()
    window = Window(Subject(one_flow(model), designs=model), "pressure")
    window.show(interactive_update=True)
    slide(window, "design frequency_hz", 1.2)
    two_periods = 2 / window.subject.design["frequency_hz"]
    assert abs(two_periods - 2 / 1.2) < 0.03
    ends = window.sliders["time"].GetRepresentation().maximum_value, window.stage.cursors[1].x[0]
    assert np.allclose(ends, two_periods, 0.01)
    window.plotter.close()


if __name__ == "__main__":
    stage.SIZE, pv.global_theme.multi_samples = (900, 600), 0  # software rendering is slow
    assert _can_render(on_screen=True)
    compare_in_2d()
    slice_in_3d()
    steady_designs()
    periodic_designs()
