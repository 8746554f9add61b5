import numpy as np
import pytest

import ridgepde as rp
from ridgepde.estimation.allowances import allowance
from ridgepde.estimation.level import level_of
from ridgepde.law.subdomains import Subdomains
from ridgepde.solution.readings import Reading

SQUARE = rp.Domain.box([0, 0], [1, 1])
HOT_AND_COOLED = [rp.Dirichlet("350 + 10*y", tag="xmin"), rp.Robin("2 + y", "(2 + y)*300", tag="xmax")]


@pytest.mark.parametrize(("mean", "level"), [(0, 300), (320, 320), (900, 360)])
def test_the_level_is_the_mean_within_the_range_of_the_data(mean, level):
    subdomains = Subdomains.of(rp.Poisson(SQUARE, boundary=HOT_AND_COOLED).law)
    assert level_of(subdomains, np.array([mean])) == pytest.approx([level])


@pytest.mark.parametrize(
    ("kind", "keywords"),
    [
        (rp.ConvectionDiffusion, {"reaction": 1, "boundary": HOT_AND_COOLED}),
        (rp.Poisson, {"diffusion": "1 + u", "boundary": HOT_AND_COOLED}),
        (rp.Poisson, {"boundary": [rp.Neumann("nx")]}),
    ],
    ids=["reaction", "nonlinear", "no-data"],
)
def test_otherwise_it_is_zero(kind, keywords):
    assert level_of(Subdomains.of(kind(SQUARE, **keywords).law), np.array([320.0])) == [0]


def test_each_component_has_its_own():
    rollers = [rp.Dirichlet([5, None], tag="xmin"), rp.Dirichlet([None, -2], tag="ymin")]
    plate = rp.Elasticity(SQUARE, young=1, poisson=0.3, plane="stress", boundary=rollers)
    assert level_of(Subdomains.of(plate.law), np.array([7.0, 7.0])) == pytest.approx([5, -2])


@pytest.mark.parametrize(
    ("entry", "value", "tolerance", "allowed"),
    [
        ({"value": [0, 0]}, 340, 1e-3, 40e-3),
        ({"max": "u - 273"}, 340 - 273, 1e-3, 40e-3),
        ({"mean": "u"}, 301, 1e-3, 10e-3),
        ({"value": [0, 0]}, 340, 1e-9, 40 * 30e-9),
        ({"value": [0, 0]}, 340, 1e-7, 40e-6),
        ({"integral": "u"}, 340, 1e-9, 340 * 100e-9),
        ({"max": "u_x"}, 8, 1e-5, 8e-2),
        ({"max": "u_x", "tolerance": 1e-4}, 8, 1e-2, 8e-4),
        ({"flux": "xmin"}, 0, 1e-3, 50e-6),
    ],
)
def test_allowances(entry, value, tolerance, allowed):
    """At the level 300, with a root mean square distance of 10 from it, and a magnitude of 50."""
    (quantity,) = rp.Poisson(SQUARE, boundary=HOT_AND_COOLED, report={"q": entry}).reports
    reading = Reading(np.array(value), 0.0, None, 50.0)
    assert allowance(quantity, reading, np.array([300.0]), 10.0, tolerance) == pytest.approx(allowed)
