"""The window on a virtual display."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from made_flows import least_squares_model, wavy_cylinder


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs Xvfb")
def test_sliders_and_buttons_change_what_is_shown():
    script = Path(__file__).with_name("drive_window.py")
    # Xvfb would restart whenever a window closes, and refuse the next one meanwhile.
    command = ["xvfb-run", "-a", "-s", "-screen 0 1000x700x24 -noreset", sys.executable, script]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert not (result.returncode or result.stderr), result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_the_remedy_is_a_picture(cli, monkeypatch, tmp_path):
    least_squares_model(wavy_cylinder()).save(tmp_path / "m.rom")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    status, _, err = cli("view", tmp_path / "m.rom")
    assert status == 1 and "-o flow.png" in err
