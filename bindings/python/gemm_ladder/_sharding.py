"""Tells DTensor how a product may be sharded. It moves the data, and picks the cheapest way."""

from typing import Any

from torch.distributed.tensor import Partial, Placement, Replicate, Shard
from torch.distributed.tensor.experimental import register_sharding

from ._operator import FUSED_MATMUL, MATMUL
from ._shapes import product_shape


def _ways(
    a: Any, b: Any, precision: str | None, rung: str | None, *epilogue: Any
) -> list[tuple[list[Placement], list[Placement | None]]]:
    """The placements of the product, and of its arguments, along one dimension of the mesh."""
    shape, whole = product_shape(a.shape, b.shape), Replicate()

    def shard(rank: int, from_end: int) -> Placement:
        return Shard(rank - from_end)

    def like_product(x: Any, from_end: int) -> Placement:
        is_broadcast = from_end > x.ndim or x.shape[-from_end] != shape[-from_end]
        return whole if is_broadcast else shard(x.ndim, from_end)

    # Each starts with the dimension of the product that is sharded, counted from its end.
    cuts = [(2, shard(a.ndim, 2), whole), (1, whole, shard(b.ndim, 1))]
    cuts += [
        (from_end, like_product(a, from_end), like_product(b, from_end))
        for from_end in range(3, len(shape) + 1)
        if shape[-from_end] > 1
    ]
    bias = epilogue[0] if epilogue else None

    def way(
        product: Placement, of_a: Placement, of_b: Placement, from_end: int | None = None
    ) -> tuple[list[Placement], list[Placement | None]]:
        if bias is None:
            return [product], [of_a, of_b]
        return [product], [of_a, of_b, whole if from_end is None else like_product(bias, from_end)]

    ways = [way(whole, whole, whole)]
    ways += [way(shard(len(shape), end), of_a, of_b, end) for end, of_a, of_b in cuts]
    # A bias or an activation needs the whole sum.
    if not epilogue:
        ways.insert(3, way(Partial(), shard(a.ndim, 1), shard(b.ndim, 2)))
    return ways


register_sharding([MATMUL, FUSED_MATMUL])(_ways)
