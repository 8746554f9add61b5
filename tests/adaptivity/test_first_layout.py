import numpy as np

import ridgepde as rp
from ridgepde.adaptivity.formulation import Task
from ridgepde.adaptivity.least_squares.formulation import AdaptiveLeastSquares
from ridgepde.adaptivity.least_squares.initial_partition import split_at
from ridgepde.adaptivity.options import Options
from ridgepde.law.subdomains import Subdomains
from ridgepde.parallel.communicator import alone


def run_on_the_plate(root):
    problem = rp.Poisson(rp.Domain.read(root / "meshes/plate-hole.msh"), source=1, boundary=[rp.Dirichlet(0)])
    return AdaptiveLeastSquares(Task(problem.law, Subdomains.of(problem.law), Options(), None, (), alone()))


def test_a_cut_that_would_graze_a_hole_moves_clear_of_it(root):
    run = run_on_the_plate(root)
    (plate,) = run.partition
    parts = split_at(run.partition, plate, np.array([0.0, 1.0]), 0.7)  # y = 0.4 is tangent to the hole
    height = max(part.outline[:, 1].min() for part in parts)
    assert len(parts) == 2 and 0.05 < abs(height - 0.4) < 0.3


def test_a_crescent_has_more_points_than_features(root):
    run = run_on_the_plate(root)
    (plate,) = run.partition
    for point, normal in [([0.01, 0], [1, 0]), ([0.15, 0], [-1, 0]), ([0, 0.402], [0, -1])]:
        parts = run.partition.split(plate, np.array(point, float), np.array(normal, float))
        beyond = [part for part in parts if (part.frame.centre - point) @ normal > 0]
        plate = max(beyond, key=lambda part: part.frame.centre[1])
    patch_law = run.patch_law(plate, 8)
    assert (
        plate.volume < 0.002
        and len(patch_law.space.collocation(to_validate=False)) > 1.5 * patch_law.space.functions.size
    )


def test_the_tip_of_an_elastic_needle_is_not_halved_for_ever():
    needle, held = rp.Domain.polygon([[0, 0], [1, 0], [0, 0.05]]), [rp.Dirichlet([0, 0], tag=3)]
    law = rp.Elasticity(needle, young=1, poisson=0.3, plane="stress", source=[0, 1], boundary=held).law
    run = AdaptiveLeastSquares(Task(law, Subdomains.of(law), Options(), None, (), alone()))
    assert min(patch.volume for patch in run.partition) > 1e-6 * needle.measure
