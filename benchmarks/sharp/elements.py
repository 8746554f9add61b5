"""NGSolve on those problems, with static condensation and a mesh that is made for each."""

import numpy as np

from sharp.cases import CASES, formula

# The fastest order and mesh that a search found for each tolerance. A layer has cells along a side, and the depths of
# thin cells over ε. A front has the largest size, and that along it. Waves have cells along a side.
TUNED = {
    "layer": (13, 1, (7,)),
    "thin-layer": (12, 1, (14,)),
    "turned-layer": (9, 2, (18, 5)),
    "wave-front": (12, 0.3, 0.035),
    "oval-front": (10, 0.3, 0.04),
    "straight-front": (12, 0.3, 0.035),
    "waves": (11, 29),
    "turned-waves": (11, 28),
    "ten-waves": (9, 14),
}


def prepared(name, order, *sizes):
    """A function that meshes and solves, and returns the unknowns and a function of points (n, 2)."""
    import ngsolve as ng

    ng.ngsglobals.msg_level = 0
    ng.SetHeapSize(100_000_000)
    case = CASES[name]
    exact = formula(case.exact, ng, ng.x, ng.y)
    gradient = ng.CF((exact.Diff(ng.x), exact.Diff(ng.y)))
    if case.source == "exact":
        laplacian = gradient[0].Diff(ng.x) + gradient[1].Diff(ng.y)
        source = (ng.CF(case.velocity) * gradient - case.diffusion * laplacian).Compile()
    else:
        source = formula(case.source, ng, ng.x, ng.y).Compile()
    inflow = (gradient * ng.specialcf.normal(2) - 1j * case.wavenumber * exact).Compile()
    steep = steep_points(case) if case.kind == "front" else None

    def solve():
        mesh = structured(case, *sizes) if steep is None else refined(case, steep, *sizes)
        k, is_symmetric = case.wavenumber, not any(case.velocity)
        space = ng.H1(mesh, order=order, complex=bool(k), dirichlet="" if k else ".*")
        trial, test = space.TnT()
        u = ng.GridFunction(space)
        inside = case.diffusion * ng.grad(trial) * ng.grad(test)
        if k:
            form = (inside - k * k * trial * test) * ng.dx - 1j * k * trial * test * ng.ds
            load = inflow * test * ng.ds(bonus_intorder=order)
        else:
            form = (inside if is_symmetric else inside + ng.CF(case.velocity) * ng.grad(trial) * test) * ng.dx
            load = source * test * ng.dx(bonus_intorder=4)
            u.Set(exact, ng.BND)
        matrix = ng.BilinearForm(form, symmetric=is_symmetric, condense=True).Assemble()
        load = ng.LinearForm(load).Assemble().vec
        inverse = matrix.mat.Inverse(space.FreeDofs(True), inverse="sparsecholesky" if is_symmetric else "umfpack")
        load.data += matrix.harmonic_extension_trans * load
        u.vec.data += inverse * (load - matrix.mat * u.vec)
        u.vec.data += matrix.harmonic_extension * u.vec
        u.vec.data += matrix.inner_solve * load
        return space.ndof, lambda x: u(mesh(*x.T))[:, 0]

    return solve


def structured(case, cells, depths=()):
    """Quadrilaterals. The thin ones lie along the second and third sides, where the flows leave."""
    from ngsolve.meshes import MakeStructured2DMesh

    lengths = np.linalg.norm(case.corners[[1, 3]] - case.corners[0], axis=1)
    thin = 1 - np.outer(case.diffusion / lengths, [*depths, 0])
    knots = [np.r_[np.linspace(0, own[0], cells + 1), own[1:]] for own in thin]
    count = len(knots[0]) - 1

    def mapping(s, t):
        return tuple(case.mapped(knots[0][round(s * count)], knots[1][round(t * count)]))

    return MakeStructured2DMesh(quads=True, nx=count, ny=count, mapping=mapping)


def steep_points(case):
    """Points (n, 2) on the front, from the exact solution."""
    x = case.mapped(*np.indices((120, 120)) / 119)
    slopes = np.hypot(*np.gradient(case.values(x)))
    return x[slopes > 0.7 * slopes.max()]


def refined(case, steep, largest, smallest):
    """Triangles that shrink toward those points."""
    import ngsolve as ng
    from netgen.geom2d import SplineGeometry
    from netgen.meshing import MeshingParameters

    outline, parameters = SplineGeometry(), MeshingParameters(maxh=largest, grading=0.7)
    vertices = [outline.AppendPoint(*corner) for corner in case.corners]
    for index, vertex in enumerate(vertices):
        outline.Append(["line", vertices[index - 1], vertex])
    for x, y in steep:
        parameters.RestrictH(x=x, y=y, z=0, h=smallest)
    return ng.Mesh(outline.GenerateMesh(mp=parameters))
