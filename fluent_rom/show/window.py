"""The stage with its controls: a field chooser, play, and sliders for time, slice and design."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import pyvista as pv

from fluent_rom.flow.errors import InputError
from fluent_rom.show.colours import CURSOR, INK, SOLID
from fluent_rom.show.framing import bounds
from fluent_rom.show.stage import Stage
from fluent_rom.show.subject import Subject, on_slider

ROW = 30  # pixels from one button to the next
FRAME_TIME = 50  # ms
SLIDERS_IN_ROW = 4


@dataclass(frozen=True)
class Slider:
    """One that is not `quick` acts only when it is let go."""

    title: str
    ends: tuple[float, float]
    value: float
    move: Callable[[float], None]
    quick: bool


class Window:
    """`sliders` and `buttons` hold VTK's widgets by what they control."""

    def __init__(self, subject: Subject, name: str, *, streamlines: bool = False) -> None:
        self.subject, self.playing = subject, False
        wanted = self._wanted_sliders()
        rows = ceil(len(wanted) / SLIDERS_IN_ROW)
        self.stage = Stage(subject, name, streamlines=streamlines, slider_rows=rows)
        self.plotter = self.stage.plotter
        self.sliders: dict[str, Any] = {}
        self.buttons: dict[str, Any] = {}
        self._add_sliders(wanted, rows)
        self._add_buttons()
        self.plotter.subplot(0, 0)
        if subject.flow.dimension == 2:
            self.plotter.enable_2d_style()
        else:
            self.plotter.add_axes(color=INK, viewport=(0.8, 0, 1, 0.2))
        for key in ("v", "Left", "Right"):
            self.plotter.clear_events_for_key(key)
        self.plotter.add_key_event("space", lambda: self.play(not self.playing))
        self.plotter.add_key_event("Right", lambda: self.step(1))
        self.plotter.add_key_event("Left", lambda: self.step(-1))
        self.plotter.add_key_event("v", self._reframe)
        self.plotter.iren.add_observer(
            "TimerEvent", lambda *_: self.step(1) if self.playing else None
        )

    def show(self, **options: Any) -> None:
        """Open the window, and return when it is closed."""
        self.plotter.iren.initialize()
        self.plotter.iren.create_timer(FRAME_TIME)
        self.plotter.show(**options)

    def play(self, playing: bool) -> None:
        if "play" in self.buttons:
            self.playing = playing
            self.buttons["play"].GetRepresentation().SetState(playing)
            self.plotter.render()

    def step(self, count: int) -> None:
        self._change(self.stage, "step", (self.stage.step + count) % len(self.subject.times))

    def set_time(self, time: float) -> None:
        """Show the nearest of the subject's times."""
        self._change(self.stage, "step", int(np.abs(self.subject.times - time).argmin()))

    def move_slice(self, position: float) -> None:
        self._change(self.subject, "plane", replace(self.subject.plane, position=position))

    def move_design(self, name: str, ends: tuple[float, float], value: float) -> None:
        if f"design {name}" in self.sliders:  # PyVista calls this once while it makes the slider
            value = on_slider(value, ends)
            self.sliders[f"design {name}"].GetRepresentation().SetValue(value)
            self._change(self.subject, "design", self.subject.design | {name: value})

    def _change(self, owner: object, setting: str, value: object) -> None:
        """A choice that cannot be shown, such as a damaged snapshot, leaves the view as it was."""
        before = getattr(owner, setting)
        try:
            if value != before:
                setattr(owner, setting, value)
                self.stage.update()
        except InputError as error:
            setattr(owner, setting, before)
            self.play(False)
            self.stage.titles[0].input = str(error)
        if "time" in self.sliders:  # it rests on a snapshot, and each design has its own period
            look = self.sliders["time"].GetRepresentation()
            look.minimum_value, look.maximum_value = self.subject.times[[0, -1]]
            look.value = self.stage.time
        if value != before:
            self.plotter.render()

    def _reframe(self) -> None:
        self.stage.frame()
        self.plotter.render()

    def _wanted_sliders(self) -> dict[str, Slider]:
        subject, flow, wanted = self.subject, self.subject.flow, {}
        if len(subject.times) > 1:
            first, last = subject.times[[0, -1]]
            wanted["time"] = Slider("flow time (s)", (first, last), last, self.set_time, True)
        if flow.dimension == 3:
            axis, position = subject.plane.axis, subject.plane.position
            low, high = bounds(flow.geometry)[:, axis]
            if high > low:
                title = f"slice {'xyz'[axis]} (m)"
                wanted["slice"] = Slider(title, (low, high), position, self.move_slice, False)
        for name, (low, high) in subject.designs.ranges.items() if subject.designs else ():
            value, quick = subject.design[name], flow.dimension == 2 and len(subject.times) == 1
            ends = min(low, value), max(high, value)  # as far as --extrapolate went
            move = partial(self.move_design, name, ends)
            wanted[f"design {name}"] = Slider(name, ends, value, move, quick)
        return wanted

    def _add_sliders(self, wanted: dict[str, Slider], rows: int) -> None:
        self.plotter.subplot(0, self.stage.footer)
        for place, (name, one) in enumerate(wanted.items()):
            columns = ceil(len(wanted) / rows)
            row, column = divmod(place, columns)
            height = (rows - row - 0.45) / rows
            self.sliders[name] = slider = self.plotter.add_slider_widget(
                one.move,
                list(one.ends),
                value=one.value,
                title=one.title,
                pointa=(column / columns + 0.04, height),
                pointb=((column + 1) / columns - 0.04, height),
                color=INK,
                interaction_event="always" if one.quick else "end",
                fmt="{:.7g}",
            )
            look = slider.GetRepresentation()
            look.title_height, look.label_height, look.end_cap_length = 0.16 / rows, 0.15 / rows, 0
            look.slider_width, look.tube_width = 0.16 / rows, 0.04 / rows
            look.slider_length = 0.015
            look.GetSliderProperty().SetColor(pv.Color(CURSOR).float_rgb)
            look.GetTubeProperty().SetColor(pv.Color(SOLID).float_rgb)

    def _add_buttons(self) -> None:
        self.plotter.subplot(0, self.stage.sidebar)
        names, stage = self.subject.names, self.stage
        switches: dict[str, tuple[Callable[[bool], None], bool]] = {}
        if "time" in self.sliders:
            switches["play"] = self.play, False
        switches["streamlines"] = partial(self._change, stage, "streamlines"), stage.streamlines
        rows = [*switches, "", *names[::-1]]
        pitch = min(ROW, (self.plotter.window_size[1] - 40) // len(rows))
        for row, name in enumerate(rows):
            style = {"position": (12, 20 + row * pitch), "size": pitch * 2 // 3, "border_size": 2}
            style |= {"color_on": CURSOR, "color_off": "white", "background_color": "grey"}
            if row < len(switches):
                switch, on = switches[name]
                self.buttons[name] = self.plotter.add_checkbox_button_widget(
                    switch, value=on, **style
                )
            elif name:
                choose = partial(self._change, stage, "name", name)
                self.buttons[name] = self.plotter.add_radio_button_widget(
                    choose, "field", value=name == stage.name, **style
                )
            self.plotter.add_text(
                name,
                position=(20 + pitch * 2 // 3, 20 + row * pitch),
                font_size=pitch // 4,
                color=INK,
            )
