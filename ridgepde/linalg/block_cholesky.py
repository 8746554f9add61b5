"""The names by which modes and steps in time import the factor and its order."""

from ridgepde.linalg.blocks.factor import BlockFactor as BlockCholesky
from ridgepde.linalg.blocks.ordering import BlockOrder

__all__ = ["BlockCholesky", "BlockOrder"]
