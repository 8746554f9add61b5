"""The parts of PETSc's PCFIELDSPLIT that options cannot give: its fields, their coarse spaces, and the Schur part."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ridgepde.arrays import Mask
from ridgepde.linalg.petsc_options import petsc

PRIMAL_COARSE, SCHUR_COARSE = "fieldsplit_u_mg_coarse_", "fieldsplit_p_coarse_"
OPTIONS = {
    "ksp_gmres_cgs_refinement_type": "refine_ifneeded",  # or else it stalls short of 1e-10 until a restart
    "pc_type": "fieldsplit",
    "pc_fieldsplit_type": "schur",
    "pc_fieldsplit_schur_fact_type": "upper",
    "fieldsplit_u_ksp_type": "preonly",
    "fieldsplit_u_pc_type": "mg",
    "fieldsplit_u_pc_mg_galerkin": "both",
    "fieldsplit_u_mg_levels_ksp_type": "richardson",
    "fieldsplit_u_mg_levels_ksp_max_it": "1",
    "fieldsplit_u_mg_levels_pc_type": "sor",  # by patches, since their blocks are the identity
    f"{PRIMAL_COARSE}ksp_type": "preonly",
    "fieldsplit_p_ksp_type": "preonly",
    "fieldsplit_p_pc_type": "jacobi",
    f"{SCHUR_COARSE}ksp_type": "preonly",
}
# With any of these, the user has chosen how to precondition the Schur complement.
_SCHUR_CHOICES = ("fieldsplit_p_pc_type", "pc_fieldsplit_schur_precondition")
Keep = Callable[[Any], Any]


def split_fields(ksp: Any, is_multiplier: Mask, is_coarse: Mask, given: Mapping[str, str], kept: Keep) -> None:
    """Set up `ksp` from the options. The masks are over this rank's rows, and `kept` takes what must be destroyed."""
    matrix, pc = kept(ksp.getOperators()[0]), kept(ksp.getPC())
    comm, first = matrix.getComm(), matrix.getOwnershipRange()[0]

    def rows(mask: Mask) -> Any:
        return kept(petsc().IS().createGeneral((first + np.flatnonzero(mask)).astype(petsc().IntType), comm=comm))

    def inner(field: int) -> Any:
        return kept([kept(each) for each in pc.getFieldSplitSubKSP()][field].getPC())

    pc.setType("fieldsplit")
    pc.setFieldSplitIS(("u", rows(~is_multiplier)), ("p", rows(is_multiplier)))
    primal = inner(0)
    primal.setType("mg")
    primal.setMGLevels(2)
    primal.setMGInterpolation(1, kept(_injection(is_coarse[~is_multiplier], comm)))
    identity = kept(_injection(np.ones(is_multiplier.sum(), bool), comm))  # which the scaling has made of its blocks
    pc.setFieldSplitSchurPreType(petsc().PC.FieldSplitSchurPreType.USER, identity)
    ksp.setFromOptions()
    if any(name in given for name in _SCHUR_CHOICES):
        return
    coarse, unknowns = kept(petsc().KSP().create(comm)), rows(is_coarse)
    coarse.setOptionsPrefix(ksp.getOptionsPrefix() + SCHUR_COARSE)
    coarse.setOperators(small := kept(matrix.createSubMatrix(unknowns, unknowns)))
    coarse.setFromOptions()
    pc.setUp()
    schur = inner(1)
    schur.setType("python")
    vectors = [kept(each) for each in small.createVecs()]
    schur.setPythonContext(SchurInverse(coarse, vectors, is_multiplier[is_coarse], is_coarse[is_multiplier]))


class SchurInverse:
    """The identity, but on the coarse multipliers the inverse of the coarse saddle point's Schur complement.

    That holds the long waves of a slender channel, of convection and of a stiff inclusion, which no patch sees.
    """

    def __init__(self, coarse: Any, vectors: list[Any], in_coarse: Mask, in_multipliers: Mask) -> None:
        self._coarse, self._vectors, self._in_coarse, self._in_multipliers = coarse, vectors, in_coarse, in_multipliers

    def apply(self, _: Any, residual: Any, result: Any) -> None:
        solution, load = self._vectors
        load.array[self._in_coarse] = residual.array_r[self._in_multipliers]
        self._coarse.solve(load, solution)
        residual.copy(result)
        result.array[self._in_multipliers] = solution.array_r[self._in_coarse]


def _injection(mask: Mask, comm: Any) -> Any:
    """The columns of the identity that the ranks' masks pick."""
    count, index = int(mask.sum()), petsc().IntType
    layout = petsc().Vec().createMPI((count, None), comm=comm)
    columns, total = np.arange(*layout.getOwnershipRange(), dtype=index), layout.getSize()
    layout.destroy()
    csr = np.r_[0, np.cumsum(mask)].astype(index), columns, np.ones(count, petsc().ScalarType)
    return petsc().Mat().createAIJ(((len(mask), None), (count, total)), csr=csr, comm=comm)
