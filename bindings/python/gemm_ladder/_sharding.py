"""Tells DTensor how a product may be sharded. It moves the data, and picks the cheapest way."""

from typing import Any

import torch
from torch.distributed.tensor import Partial, Placement, Replicate, Shard
from torch.distributed.tensor.experimental import register_sharding

from ._shapes import product_shape


def _ways(
    a: Any, b: Any, precision: str | None, rung: str | None
) -> list[tuple[list[Placement], list[Placement | None]]]:
    """The placements of the product, and of its arguments, along one dimension of the mesh."""
    shape, whole = product_shape(a.shape, b.shape), Replicate()

    def shard(rank: int, from_end: int) -> Placement:
        return Shard(rank - from_end)

    def batch(x: Any, from_end: int) -> Placement:
        is_broadcast = from_end > x.ndim or x.shape[-from_end] != shape[-from_end]
        return whole if is_broadcast else shard(x.ndim, from_end)

    ways: list[tuple[Placement, Placement, Placement]] = [
        (whole, whole, whole),
        (shard(len(shape), 2), shard(a.ndim, 2), whole),
        (shard(len(shape), 1), whole, shard(b.ndim, 1)),
        (Partial(), shard(a.ndim, 1), shard(b.ndim, 2)),
    ]
    ways += [
        (shard(len(shape), from_end), batch(a, from_end), batch(b, from_end))
        for from_end in range(3, len(shape) + 1)
        if shape[-from_end] > 1
    ]
    return [([product], [of_a, of_b, None, None]) for product, of_a, of_b in ways]


register_sharding(torch.ops.gemm_ladder.matmul.default)(_ways)
