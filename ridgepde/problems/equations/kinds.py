"""The equations that a problem file can name."""

from ridgepde.problems.equations.convection_diffusion import ConvectionDiffusion
from ridgepde.problems.equations.elasticity import Elasticity
from ridgepde.problems.equations.flow import NavierStokes, Stokes
from ridgepde.problems.equations.helmholtz import Helmholtz
from ridgepde.problems.equations.poisson import Interface, Poisson
from ridgepde.problems.equations.wave import Wave

EQUATIONS = {
    each.kind: each
    for each in (Poisson, Interface, ConvectionDiffusion, Helmholtz, Wave, Elasticity, Stokes, NavierStokes)
}
