import multiprocessing
import os
import signal
import sys

import numpy as np
import pytest

import ridgepde as rp
from ridgepde.discretisation import forking, sharing
from ridgepde.discretisation.forking import Forker

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

POINTS = np.random.default_rng(0).random((100, 2))
SQUARE, KNOWN = rp.Domain.box([0, 0], [1, 1]), [rp.Dirichlet("exact")]
SMOOTH = {"exact": "cos(4*x)*exp(y)", "source": "exact", "boundary": KNOWN}
PROBLEMS = {
    "congruent": lambda: rp.Poisson(SQUARE, **SMOOTH),
    "peak": lambda: rp.Poisson(SQUARE, **SMOOTH | {"exact": "x + exp(-3e3*((x - 0.7)^2 + (y - 0.8)^2))"}),
    "varying": lambda: rp.Poisson(SQUARE, diffusion="1 + x", **SMOOTH),
    "nonlinear": lambda: rp.Poisson(SQUARE, diffusion="4 + u", **SMOOTH),
    "system": lambda: rp.Elasticity(
        SQUARE,
        young=1,
        poisson=0.3,
        plane="strain",
        formulation="least-squares",
        **SMOOTH | {"exact": ["sin(x + y)", "x*y"]},
    ),
}


@pytest.fixture
def loads(monkeypatch):
    """Forks for any amount of work, and lists what came back from children."""
    loaded = []

    class Reader(forking._Reader):
        def load(self):
            loaded.append(super().load())
            return loaded[-1]

    monkeypatch.setattr(forking, "_Reader", Reader)
    monkeypatch.setattr(sharing, "FORKED_COST", 1)
    monkeypatch.setattr(sharing, "cores", lambda: 2)
    return loaded


def test_results_come_in_order_and_keep_the_common_objects():
    common, other = [], []
    results = Forker().map(lambda k: (k, os.getpid(), common, other), range(5), 3, [common])
    numbers, processes, commons, others = zip(*results, strict=True)
    assert numbers == (0, 1, 2, 3, 4)
    assert processes[0] == os.getpid() and len(set(processes)) == 3
    assert all(part is common for part in commons) and others[2] is not other


@pytest.mark.parametrize("bad", [0, 2])
def test_an_error_in_any_share_is_raised_here_once_and_leaves_no_child(bad, capfd):
    with pytest.raises(ZeroDivisionError):
        Forker().map(lambda k: 1 / (k - bad), range(3), 3, [])
    assert not multiprocessing.active_children() and capfd.readouterr() == ("", "")


def test_the_share_of_a_killed_child_is_done_here():
    parent = os.getpid()
    assert Forker().map(lambda k: k if os.getpid() == parent else signal.raise_signal(9), [1, 2], 2, []) == [1, 2]


def test_a_child_that_hangs_is_given_up_and_no_other_is_forked(monkeypatch):
    monkeypatch.setattr(forking, "GRACE_SECONDS", 0.1)
    parent, forker = os.getpid(), Forker()
    assert forker.map(lambda k: k if os.getpid() == parent else signal.pause(), [1, 2], 2, []) == [1, 2]
    assert not forker.is_usable and not multiprocessing.active_children()


def test_without_room_for_a_file_everything_is_done_here(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    assert Forker().map(lambda _: os.getpid(), [1, 2], 2, []) == [os.getpid()] * 2


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_forked_solve_is_the_serial_one(name, loads, monkeypatch):
    forked = PROBLEMS[name]().solve(tolerance=1e-4, space={"patches": [4, 4]})
    assert len(loads) >= 6
    monkeypatch.setattr(sharing, "cores", lambda: 1)
    serial = PROBLEMS[name]().solve(tolerance=1e-4, space={"patches": [4, 4]})
    assert forked.converged and forked.unknowns == serial.unknowns
    np.testing.assert_allclose(forked(POINTS), serial(POINTS), atol=1e-9)


def test_a_users_function_runs_in_this_process_alone(loads):
    rp.Poisson(SQUARE, source=lambda x: x[:, 0], boundary=[rp.Dirichlet(0)]).solve(tolerance=1e-3, space={"patches": 4})
    assert not loads
