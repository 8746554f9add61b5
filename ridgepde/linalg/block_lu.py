"""The names by which steps in time import the factor and the product."""

from __future__ import annotations

from ridgepde.arrays import Floats, Ints
from ridgepde.linalg.blocks.factor import BlockFactor
from ridgepde.linalg.blocks.matrix import BlockMatrix, Blocks
from ridgepde.linalg.blocks.ordering import BlockOrder

BlockRows = BlockMatrix


class BlockLU(BlockFactor):
    def __init__(
        self, blocks: Blocks, sizes: Ints, ordering: BlockOrder, scales: Floats | None, is_symmetric: bool
    ) -> None:
        super().__init__(BlockMatrix(blocks, sizes), ordering, "symmetric" if is_symmetric else "general", scales)
