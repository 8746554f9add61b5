import numpy as np
import pytest

import ridgepde as rp
from ridgepde.formulations.least_squares import faces
from ridgepde.patches.simplicial.patch import Frame
from ridgepde.spaces import copies

POINTS = np.random.default_rng(0).random((200, 2))


def shared_and_alone(problem, space, monkeypatch):
    """Its solutions with and without batches, and the number of faces that took their rows from another."""
    sizes, traced = [], faces.FaceBuilder.traced
    monkeypatch.setattr(faces.FaceBuilder, "traced", lambda *given: sizes.append(len(given[1])) or traced(*given))
    shared = problem.solve(space=space)
    monkeypatch.setattr(copies, "MOST_COPIES", 1)
    return shared, problem.solve(space=space), sum(sizes) - len(sizes)


@pytest.mark.parametrize("coefficient", [2, "1 + 3*x*y"])
def test_congruent_patches_give_what_they_would_on_their_own(coefficient, monkeypatch):
    conditions = [rp.Dirichlet("cos(3*y)", tag="xmin"), rp.Robin(coefficient, "x + y")]
    problem = rp.Poisson(rp.Domain.box([0, 0], [1, 1]), source="sin(9*x*y)", boundary=conditions)
    space = {"patches": [6, 6], "resolution": 3}
    shared, alone, reused = shared_and_alone(problem, space, monkeypatch)
    assert reused > 30
    np.testing.assert_allclose(shared(POINTS), alone(POINTS), atol=1e-11)
    assert shared.error_estimate == pytest.approx(alone.error_estimate, rel=1e-5)


def test_thin_frames_that_differ_only_in_length_are_told_apart():
    def frame(centre, length):
        return Frame(np.array(centre), np.diag([1 / length, 1e9]))

    assert frame([0, 0], 1).shape == frame([5, 1], 1).shape != frame([0, 0], 1 + 1e-6).shape


@pytest.mark.parametrize("dimension", [2, 3])
def test_congruent_faces_of_a_system_give_what_they_would_on_their_own(dimension, monkeypatch):
    box, counts = rp.Domain.box([0] * dimension, [3, 1, 1][:dimension]), [6, 3, 3][:dimension]
    exact = ["sin(x + y)", "x*cos(2*y)", "x*z"][:dimension]
    problem = rp.Elasticity(
        box,
        young=2,
        poisson=0.3,
        exact=exact,
        source="exact",
        boundary=[rp.Dirichlet("exact")],
        **{"plane": "stress"} if dimension == 2 else {},
    )
    space = {"patches": counts, "resolution": 2, "corners": False}
    points = np.random.default_rng(0).random((50, dimension))
    shared, alone, reused = shared_and_alone(problem, space, monkeypatch)
    assert reused > 20
    np.testing.assert_allclose(shared(points), alone(points), atol=1e-10)
    assert shared.error_estimate == pytest.approx(alone.error_estimate, rel=1e-6)
