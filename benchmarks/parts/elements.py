"""One solve of a problem file by NGSolve's finite elements, and its reported quantities. Data must be numbers."""

import itertools

import netgen.meshing
import ngsolve as ng
import numpy as np
import scipy.sparse
from petsc4py import PETSc

from parts.grading import edges_of, keys

ng.ngsglobals.msg_level = 0
ng.SetNumThreads(1)


def build_mesh(cells, graded):
    """NGSolve's mesh of the straight pieces, and the quadratic displacement that restores the curved cells."""
    d, used = cells.dimension, np.unique(graded.simplices)
    made = netgen.meshing.Mesh(dim=d)
    made.AddPoints(np.pad(graded.points[used], [(0, 0), (0, 3 - d)]))
    regions = cells.regions[graded.parents]
    order = np.argsort(regions, kind="stable")
    for k, simplices, names in [(d, graded.simplices, regions), (d - 1, graded.facets, graded.tags)]:
        for name in np.unique(names):
            data = np.searchsorted(used, simplices[names == name]).astype(np.int32)
            made.AddElements(dim=k, index=made.AddRegion(str(name), dim=k), data=data, base=0)
    mesh = ng.Mesh(made)
    if not cells.is_curved:
        return mesh, None, order

    def bend(pieces, points):
        parents = graded.parents[pieces]
        return cells.bend(parents, cells.barycentric(parents, points))

    first = np.unique(graded.simplices, return_index=True)[1]
    at_vertices = bend(first // (d + 1), graded.points[used])
    local = np.array([[vertex.nr for vertex in edge.vertices] for edge in mesh.edges])
    own = keys(edges_of(graded.simplices))
    unique, first = np.unique(own, return_index=True)
    at_middles = bend(
        first[np.searchsorted(unique, keys(used[local]))] // own.shape[1], graded.points[used[local]].mean(1)
    )
    if abs(at_middles).max() < 1e-11 * np.ptp(cells.points, axis=0).max():
        return mesh, None, order
    displacement = ng.GridFunction(ng.VectorH1(mesh, order=2))
    bubbles = 8 * (at_vertices[local].mean(axis=1) - at_middles)  # NGSolve's edge function is −λ₁λ₂/2
    displacement.vec.FV().NumPy()[:] = np.r_[at_vertices, bubbles].T.ravel()
    return mesh, displacement, order


def cholesky_solve(matrix, free, load):
    """By MUMPS, since graded cells slow BDDC down. `matrix` holds the lower triangle."""
    values, columns, starts = (np.asarray(array) for array in matrix.CSR())
    lower = scipy.sparse.csr_array((values, columns, starts.astype(np.int32)), shape=(len(free), len(free)))
    upper = lower[free][:, free].T.tocsr()
    operator = PETSc.Mat().createSBAIJ(upper.shape, 1, csr=(upper.indptr, upper.indices, upper.data))
    operator.setOption(PETSc.Mat.Option.SPD, True)
    del upper
    factor = PETSc.PC().create()
    factor.setOperators(operator)
    factor.setType("cholesky")
    factor.setFactorSolverType("mumps")
    factor.setFactorSetUpSolverType()
    factor.getFactorMatrix().setMumpsIcntl(7, 5)  # order by METIS
    right, answer = operator.createVecs()
    right.array[:] = load[free]
    factor.apply(right, answer)
    if factor.getFailedReason():
        raise RuntimeError("MUMPS could not factor the matrix")
    factor.destroy()
    operator.destroy()
    return answer.array.copy()


def lattice(dimension, divisions):
    points = [p for p in itertools.product(range(divisions + 1), repeat=dimension) if sum(p) <= divisions]
    return np.array(points) / divisions


class Solved:
    def __init__(self, problem, cells, graded, degree):
        self.cells, self.degree, self.equation = cells, degree, problem["equation"]
        self.conditions = {entry["tag"]: entry for entry in problem["boundary"]}
        self.mesh, self.displacement, self.order = build_mesh(cells, graded)
        self.is_elastic = self.equation["kind"] == "elasticity"
        self.fixed = {tag: entry["dirichlet"] for tag, entry in self.conditions.items() if "dirichlet" in entry}
        self.u = ng.GridFunction(self._space(degree))
        self._bend()
        self._solve()

    def _bend(self):
        if self.displacement is not None:
            self.mesh.SetDeformation(self.displacement)

    def _space(self, degree):
        return (ng.VectorH1 if self.is_elastic else ng.H1)(self.mesh, order=degree, dirichlet="|".join(self.fixed))

    def _data(self, value):
        if isinstance(value, dict):
            return self.mesh.MaterialCF({name: self._data(each) for name, each in value.items()})
        return ng.CF(tuple(value) if isinstance(value, list) else value)

    def _moduli(self):
        young, ratio = self._data(self.equation["young"]), self._data(self.equation["poisson"])
        is_sheet = self.equation.get("plane") == "stress"
        return young / (2 + 2 * ratio), young * ratio / ((1 + ratio) * (1 - ratio if is_sheet else 1 - 2 * ratio))

    def _flux(self, gradient):
        if not self.is_elastic:
            return self._data(self.equation["diffusion"]) * gradient
        shear, lame = self._moduli()
        return 2 * shear * ng.Sym(gradient) + lame * ng.Trace(gradient) * ng.Id(self.mesh.dim)

    def _von_mises(self):
        stress = self._flux(ng.Grad(self.u))
        across = self._data(self.equation["poisson"]) * ng.Trace(stress) * (self.equation.get("plane") == "strain")
        return ng.sqrt(1.5 * (ng.InnerProduct(stress, stress) + across**2) - 0.5 * (ng.Trace(stress) + across) ** 2)

    def _solve(self):
        space, extra = self.u.space, 0 if self.displacement is None else 1
        trial, test = space.TnT()
        a, f = ng.BilinearForm(space, symmetric=True, symmetric_storage=True), ng.LinearForm(space)
        a += ng.InnerProduct(self._flux(ng.Grad(trial)), ng.Grad(test)).Compile() * ng.dx(bonus_intorder=extra)
        if "source" in self.equation:
            f += self._data(self.equation["source"]) * test * ng.dx(bonus_intorder=2 * extra)
        for tag, entry in self.conditions.items():
            ds = ng.ds(tag, bonus_intorder=2 * extra)
            if "robin" in entry:
                a += entry["robin"]["coefficient"] * trial * test * ds
            if np.any(load := entry["robin"]["value"] if "robin" in entry else entry.get("neumann", 0)):
                f += self._data(load) * test * ds
        a.Assemble()
        f.Assemble()
        # The vertex functions sum to one, so a constant has no other coefficients.
        for tag, value in self.fixed.items():
            self._at_vertices(self.u.vec)[:, self._vertices(tag)] = np.reshape(value, (-1, 1))
        free = np.fromiter(space.FreeDofs(), bool)
        load = (f.vec - a.mat * self.u.vec).Evaluate()
        self.u.vec.FV().NumPy()[free] = cholesky_solve(a.mat, free, load.FV().NumPy())
        self.residual = (a.mat * self.u.vec - f.vec).Evaluate()

    def _at_vertices(self, vector):
        return vector.FV().NumPy().reshape(self.u.dim, -1)[:, : self.mesh.nv]

    def _vertices(self, tag):
        return np.unique([vertex.nr for facet in self.mesh.Boundaries(tag).Elements() for vertex in facet.vertices])

    def at(self, straight, name="u"):
        """Values (n, c) at the images of these points of the straight cells."""
        self.mesh.UnsetDeformation()
        located = self.mesh(*np.transpose(straight))
        self._bend()
        if (located["nr"] < 0).any():
            raise ValueError("NGSolve finds no cell at a point")
        return self._function(name, on_facets=False)(located)

    def indicators(self):
        """For each piece, the energy of the highest degree."""
        lower = ng.GridFunction(self._space(self.degree - 1))
        lower.Set(self.u, dual=True)
        gradient = ng.Grad(self.u) - ng.Grad(lower)
        energy = ng.InnerProduct(self._flux(gradient), gradient).Compile()
        found = np.empty(len(self.order))
        found[self.order] = ng.Integrate(energy, self.mesh, order=2 * self.degree - 2, element_wise=True).NumPy()
        return found

    def _integral(self, function, place):
        return np.array(ng.Integrate(function, self.mesh, definedon=place, order=self.degree + 3))

    def flux(self, tag):
        entry, place = self.conditions.get(tag, {}), self.mesh.Boundaries(tag)
        if "dirichlet" in entry:  # the weak residual; no other held tag may touch this one
            return self._at_vertices(self.residual)[:, self._vertices(tag)].sum(axis=1).squeeze()
        if "robin" in entry:
            return self._integral(entry["robin"]["value"] - entry["robin"]["coefficient"] * self.u, place)
        return self._integral(self._data(entry["neumann"]), place)

    def _largest(self, function, place):
        """On a coarse lattice in every cell, then on a fine one in the best cells."""
        dimension = self.mesh.dim - (place.VB() == ng.BND)
        coarse, fine = lattice(dimension, 3), lattice(dimension, 30)
        points = self.mesh.MapToAllElements(ng.IntegrationRule(list(map(tuple, coarse)), [0] * len(coarse)), place)
        best = function(points).reshape(-1, len(coarse)).max(axis=1).argsort()[-40:]
        points = np.repeat(points[best * len(coarse)], len(fine))
        for axis, column in zip("xyz", np.tile(fine, (len(best), 1)).T, strict=False):
            points[axis] = column
        return function(points).max()

    def _function(self, name, on_facets):
        if name == "von_mises":
            return ng.BoundaryFromVolumeCF(self._von_mises()) if on_facets else self._von_mises()
        return self.u if name == "u" else self.u["xyz".index(name[1])]

    def quantity(self, report):
        if "value" in report:
            return self.at([self.cells.unbent(np.array(report["value"]))]).squeeze()
        if "flux" in report:
            return self.flux(report["flux"])
        on_facets = "tag" in report
        place = self.mesh.Boundaries(report["tag"]) if on_facets else self.mesh.Materials(report.get("region", ".*"))
        if "max" in report:
            return self._largest(self._function(report["max"], on_facets), place)
        return self._integral(self._function(report["mean"], on_facets), place) / self._integral(ng.CF(1), place)
