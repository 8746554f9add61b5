"""Meshes the open Gmsh model with default cells, names its faces and solids, and places it."""

from contextlib import contextmanager

import gmsh
import numpy as np

ATTEMPTS, LEAST_JACOBIAN_RATIO = 12, 0.1


@contextmanager
def session():
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    gmsh.option.setNumber("General.Terminal", 0)
    gmsh.option.setNumber("General.NumThreads", 1)  # so that the mesh repeats
    try:
        yield
    finally:
        gmsh.finalize()


def cell_tags(dimension):
    return gmsh.model.mesh.getElements(dimension)[1][0]


def generate(dimension, order, cells, per_circle):
    """About `cells` cells, or as few as the circles allow, and none folded."""
    gmsh.model.occ.synchronize()
    measure = sum(gmsh.model.occ.getMass(*solid) for solid in gmsh.model.getEntities(dimension))
    size = ({2: 2.3, 3: 7}[dimension] * measure / cells) ** (1 / dimension)
    for attempt in range(ATTEMPTS):
        gmsh.model.mesh.clear()
        gmsh.option.setNumber("Mesh.MeshSizeMax", size)
        gmsh.option.setNumber("Mesh.MeshSizeFromCurvature", per_circle)
        gmsh.model.mesh.generate(dimension)
        excess = len(cell_tags(dimension)) / cells
        if attempt < 3 and not 0.8 < excess < 1.25:
            size *= min(excess**0.5, 1.4)
            continue
        gmsh.model.mesh.setOrder(order)
        least, most = (gmsh.model.mesh.getElementQualities(cell_tags(dimension), k) for k in ("minDetJac", "maxDetJac"))
        if (least * most > 0).all() and np.minimum(least / most, most / least).min() > LEAST_JACOBIAN_RATIO:
            return
        size *= 0.92
    raise RuntimeError("Gmsh's curved cells stay folded")


def _name(entities, tests, rest):
    """Makes physical groups, and returns the measure of each in the CAD model."""
    groups = {}
    for dimension, number in entities:
        nodes = gmsh.model.mesh.getNodes(dimension, abs(number), includeBoundary=True)[1].reshape(-1, 3)
        name = next((name for name, test in tests.items() if test(nodes).all()), rest)
        groups.setdefault(name, []).append(abs(number))
    if missing := set(tests) - set(groups):
        raise RuntimeError(f"the shape has no {', '.join(sorted(missing))}")
    for name, numbers in groups.items():
        gmsh.model.addPhysicalGroup(dimension, numbers, name=name)
    return {name: sum(gmsh.model.occ.getMass(dimension, n) for n in numbers) for name, numbers in groups.items()}


def name_groups(shape, dimension):
    """The area of each tag, and the volume of each region."""
    solids = gmsh.model.getEntities(dimension)
    return _name(gmsh.model.getBoundary(solids, oriented=False), shape.tags, "skin"), _name(
        solids, shape.regions, "body"
    )


def write(path, matrix, shift):
    """Saves the mesh with each node x at matrix x + shift."""
    affine = np.eye(3, 4)
    affine[: len(shift), : len(shift)], affine[: len(shift), 3] = matrix, shift
    gmsh.model.mesh.affineTransform(affine.ravel())
    gmsh.write(str(path))
