import pytest

import ridgepde as rp
from ridgepde.law.probes import ProbeCache
from ridgepde.law.subdomains import Subdomains
from ridgepde.patches.simplicial.partition import SimplicialPartition


@pytest.mark.parametrize(
    ("source", "is_narrow"),
    [("exp(3*x + 2*y)", False), ("exp(-300*x)", True), ("cosh(100*y)", True), ("exp(-1e4*(exp(x) - 2)^2)", True)],
)
def test_only_a_steep_exponential_is_probed(source, is_narrow):
    subdomains = Subdomains.of(rp.Poisson(rp.Domain.box([0, 0], [1, 1]), source=source, boundary=[rp.Dirichlet(0)]).law)
    (patch,) = SimplicialPartition(subdomains.markers)
    assert (ProbeCache(subdomains).in_patch(patch) is not None) == is_narrow
