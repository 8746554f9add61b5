import json
import re
import signal
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import pyvista
from PIL import Image

import ridgepde as rp
from ridgepde.adaptivity.transient.run import TimeRun
from ridgepde.cli import solve

COOLING = """
domain: {box: [[0, 0], [2, 1]]}
define: {k: 1}
exact: exp(-k*t)*sin(x)
equation: {kind: poisson, diffusion: k}
boundary: [{tag: [xmin, xmax], dirichlet: exact}]
time: {end: 1, initial: exact, save: [0.25, 0.5]}
solve: {tolerance: 1e-3}
report:
  probe: {value: [1, 0.5]}
  =both: {value: [1, 0.5], of: [u, 2*u]}
"""
FOLDER, TIMES = Path("results/cooling"), [0.25, 0.5, 1]
NUMBERS = {"result.json", "solution.npz", "solution.vtu"}


@pytest.fixture
def cooling(ridgepde):
    Path("cooling.yaml").write_text(COOLING)
    return lambda command, *words: ridgepde(command, "cooling.yaml", *words)


def check_files(times):
    """Each holds these times, and the true solution at them."""
    result, history = json.loads((FOLDER / "result.json").read_text()), rp.load(FOLDER / "solution.npz")
    reader, probe = pyvista.get_reader(FOLDER / "solution.pvd"), np.exp(-np.array(times)) * np.sin(1)
    assert result["series"]["time"] == history.times.tolist() == reader.time_values == times
    assert len(list((FOLDER / "solution-times").iterdir())) == len(times)
    assert (history.status, history.converged) == (result["status"], result["converged"])
    assert result["end_time"] == 1 and result["report"]["probe"] == result["series"]["probe"][-1]
    header, *rows = (FOLDER / "series.csv").read_text().splitlines()
    assert header == "time,probe,'=both[0],'=both[1]"
    np.testing.assert_allclose(np.loadtxt(rows, delimiter=",", ndmin=2).T, [times, probe, probe, 2 * probe], rtol=2e-3)
    for time, value in zip(times, probe, strict=True):
        assert history.at(time)([[1, 0.5]]) == pytest.approx(value, rel=2e-3)
        reader.set_active_time_value(time)
        grid = reader.read()[0]
        np.testing.assert_allclose(grid["u"], np.exp(-time) * np.sin(grid.points[:, 0]), atol=5e-3)
    assert np.abs(pyvista.read(FOLDER / "solution.vtu")["error"]).max() < 5e-3
    return result


def test_a_run_writes_every_saved_time_and_a_steady_one_clears_them(cooling, ridgepde):
    status, out, _ = cooling("solve", "--animate")
    assert status == 0 and "reached the tolerance" in out and "SHORT" not in out
    check_files(TIMES)

    # On one colour scale, the bar stays as it is while the field fades.
    film = Image.open(FOLDER / "solution.gif")
    frames = [np.asarray(film.seek(k) or film.convert("RGB"), int) for k in range(film.n_frames)]
    height, width, _ = frames[0].shape
    assert len(frames) == 3 and (np.ptp(frames, axis=0)[:, -width // 8 :] == 0).all()
    assert (np.diff([frame[height // 2, width // 2, 1] for frame in frames]) < -15).all()

    status, out, _ = ridgepde("solve", "bar.yaml", "--no-plot", "--set", f"fields.T={FOLDER}/solution.npz")
    assert status == 0 and "'T' is the state at t = 1," in out
    status, _, err = cooling("solve", "--set", f"fields.T={FOLDER}/solution.npz", "--set", "equation.source=T")
    assert status == 2 and "varies in time" in err

    assert (FOLDER / "series.png").exists()
    assert ridgepde("solve", "bar.yaml", "--no-plot", "--out", FOLDER).status == 0
    assert {path.name for path in FOLDER.iterdir()} == NUMBERS
    (FOLDER / "series.csv").write_text("mine")
    assert ridgepde("solve", "bar.yaml", "--no-plot", "--out", FOLDER).status == 0 and (FOLDER / "series.csv").exists()


@pytest.mark.parametrize(("number", "expected"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_interrupted_run_keeps_the_times_that_it_reached(cooling, monkeypatch, number, expected):
    def interrupt(step):
        if step.time >= 0.5:
            signal.raise_signal(number)
        return ""

    (FOLDER / "solution-times").mkdir(parents=True)
    for name in ("solution-times/solution_0007.vtu", "solution.gif"):
        (FOLDER / name).write_text("earlier")
    monkeypatch.setattr(solve, "_progress", interrupt)
    earlier = signal.signal(number, lambda *_: pytest.fail("the command did not handle the signal"))
    try:
        status, out, _ = cooling("solve", "--no-plot")
    finally:
        signal.signal(number, earlier)
    assert status == expected and "INTERRUPTED" in out and "0.5, SHORT of the end at 1" in out
    result = check_files(TIMES[:2])
    assert (result["status"], result["converged"]) == ("interrupted", False) and not (FOLDER / "solution.gif").exists()


def test_a_count_of_intervals_starts_with_the_initial_data_and_progress_tells_the_time(cooling, monkeypatch):
    lines = []
    monkeypatch.setattr(solve.terminal, "working", lambda _: nullcontext(lambda line, **_: lines.append(line)))
    assert cooling("solve", "--no-plot", "--set", "time.save=2").status == 0
    assert re.search(r"t = 0.5 +50% of 1 ", "".join(lines))
    check_files([0, 0.5, 1])


def test_max_seconds_keeps_the_times_that_were_reached(cooling, monkeypatch):
    reached = [0.0]  # which stands in for the clock
    monkeypatch.setattr(solve, "_progress", lambda step: reached.append(step.time) or "")
    monkeypatch.setattr(TimeRun, "seconds", property(lambda _: 2e6 * (reached[-1] >= 0.5)))
    status, out, _ = cooling("solve", "--no-plot", "--set", "solve.max_seconds=1e6")
    assert status == 3 and "0.5, SHORT of the end at 1" in out
    assert check_files(TIMES[:2])["status"] == "max_seconds"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("compare",), "compare is for steady problems"),
        (("solve", "--animate", "--no-plot"), "Leave out one"),
        (("solve", "--set", "report.time={mean: u}"), "the name 'time'"),
        (("solve", "--set", "report.Series={line: [[0, 0], [1, 1]]}"), "would overwrite the series"),
    ],
)
def test_what_cannot_be_written_is_refused(cooling, words, message):
    status, _, err = cooling(*words)
    assert status == 2 and message in err and not FOLDER.exists()
