"""The stage with its controls: a field chooser, a time slider with play, and a movable slice."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyvista as pv

from fluent_rom.flow.errors import InputError
from fluent_rom.show.framing import bounds
from fluent_rom.show.quantities import CURSOR, INK, SOLID
from fluent_rom.show.stage import SIZE, Stage
from fluent_rom.show.subject import Subject

ROW = 30  # pixels from one button to the next
FRAME_TIME = 50  # ms


class Window:
    """`sliders` and `buttons` hold VTK's widgets by what they control."""

    def __init__(self, subject: Subject, name: str, *, streamlines: bool = False) -> None:
        self.stage = Stage(subject, name, streamlines=streamlines)
        self.subject, self.plotter, self.playing = subject, self.stage.plotter, False
        self.sliders: dict[str, Any] = {}
        self.buttons: dict[str, Any] = {}
        self._add_sliders()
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
        times = self.subject.times
        self.set_time(times[(times.searchsorted(self.stage.time) + count) % len(times)])

    def set_time(self, time: float) -> None:
        """Show the nearest of the subject's times."""
        nearest = float(self.subject.times[np.abs(self.subject.times - time).argmin()])
        if "time" in self.sliders:
            self.sliders["time"].GetRepresentation().SetValue(nearest)
        self._change(self.stage, "time", nearest)

    def move_slice(self, position: float) -> None:
        self._change(self.subject, "plane", replace(self.subject.plane, position=position))

    def _change(self, owner: object, setting: str, value: object) -> None:
        """A choice that cannot be shown, such as a damaged snapshot, leaves the view as it was."""
        before = getattr(owner, setting)
        if value == before:
            return
        setattr(owner, setting, value)
        try:
            self.stage.update()
        except InputError as error:
            setattr(owner, setting, before)
            self.play(False)
            self.stage.titles[0].input = str(error)
        self.plotter.render()

    def _reframe(self) -> None:
        self.stage.frame()
        self.plotter.render()

    def _add_sliders(self) -> None:
        subject = self.subject
        wanted: dict[str, tuple[Any, ...]] = {}
        if len(subject.times) > 1:
            span = subject.times[[0, -1]]
            wanted["time"] = self.set_time, span, self.stage.time, "flow time (s)", "always"
        if subject.flow.dimension == 3:
            axis, position = subject.plane.axis, subject.plane.position
            span = bounds(subject.flow.geometry)[:, axis]
            if span[1] > span[0]:
                wanted["slice"] = self.move_slice, span, position, f"slice {'xyz'[axis]} (m)", "end"
        self.plotter.subplot(0, self.stage.footer)
        for place, (name, (callback, span, value, title, event)) in enumerate(wanted.items()):
            start, stop = place / len(wanted) + 0.04, (place + 1) / len(wanted) - 0.04
            self.sliders[name] = slider = self.plotter.add_slider_widget(
                callback,
                list(span),
                value=value,
                title=title,
                pointa=(start, 0.55),
                pointb=(stop, 0.55),
                color=INK,
                interaction_event=event,
                fmt="{:.7g}",
            )
            look = slider.GetRepresentation()
            look.title_height, look.label_height, look.end_cap_length = 0.16, 0.15, 0
            look.slider_width, look.slider_length, look.tube_width = 0.16, 0.015, 0.04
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
        pitch = min(ROW, (SIZE[1] - 40) // len(rows))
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
