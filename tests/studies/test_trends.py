import numpy as np
import pytest

from ridgepde.problem_file.results import strict
from ridgepde.studies.trends import notes_of, panels_of, series_panels_of


def run(k, **keys):
    return strict({"settings": {"define.k": k}, "unknowns": 9, "seconds": 1, "error_estimate": 1e-4, **keys})


def test_a_response_is_its_modulus_and_a_phase_that_runs_on():
    ks = [3, 0, 1, 2, 4, 5]
    runs = [run(k, report={"mean": 1.0, "z": complex((1 + k) * np.exp(1j * k)) if k else 1.0}) for k in ks]
    modulus, phase, mean = panels_of(runs)[2:]
    assert (modulus.y_label, mean.y_label) == ("|z|", "mean") and modulus.lines[0].x == sorted(ks)
    assert modulus.lines[0].y == pytest.approx(1 + np.arange(6))
    assert phase.lines[0].y == pytest.approx(np.degrees(np.arange(6)))


def test_a_run_that_stopped_early_does_not_pass_for_one_that_ended():
    def timed(k, times):
        return run(k, end_time=2, report={"a": k * times[-1]}, series={"time": times, "a": [k * t for t in times]})

    runs = [timed(1, [1, 2]), timed(3, [1]), timed(5, [1, 2])]
    (line,) = panels_of(runs)[-1].lines
    assert (line.x, line.y) == ([1, 5], [2, 10]) and "define.k=3 stopped at t = 1" in notes_of(runs)[0]
    assert [list(each.y) for each in series_panels_of(runs)[0].lines] == [[1, 2], [3], [5, 10]]
