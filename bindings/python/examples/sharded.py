"""A product of DTensors, sharded in each way, and checked against f64 on every rank.

    torchrun --nproc-per-node 2 sharded.py

Ranks with a card each talk over NCCL. Ranks that share one talk over gloo, since NCCL refuses them.
On several machines, add torchrun's `--nnodes` and `--rdzv-endpoint`.
"""

import argparse
import os
import sys

import torch
from torch import Tensor, distributed
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import DTensor, Placement, Replicate, Shard, distribute_tensor

import gemm_ladder

WAYS: dict[str, tuple[Placement, Placement]] = {
    "rows of A": (Shard(0), Replicate()),
    "columns of B": (Replicate(), Shard(1)),
    "k": (Shard(1), Shard(0)),
}
TOLERANCE = 2e-6


def join(device: str) -> DeviceMesh:
    backend = "gloo"
    if device == "cuda":
        cards = torch.cuda.device_count()
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % cards)
        backend = "nccl" if cards >= int(os.environ["LOCAL_WORLD_SIZE"]) else "gloo"
    distributed.init_process_group(backend)
    return init_device_mesh(device, (distributed.get_world_size(),))


def own_parts(product: DTensor, whole: Tensor) -> tuple[Tensor, Tensor]:
    """This rank's part of each. `full_tensor` would do, but gloo cannot gather on a GPU."""
    placements = [Replicate() if place.is_partial() else place for place in product.placements]
    alike = distribute_tensor(whole, product.device_mesh, placements, src_data_rank=None)
    return product.redistribute(placements=placements).to_local(), alike.to_local()


def multiply(mesh: DeviceMesh, side: int) -> bool:
    # Each rank makes the same operands, so that it can check its part of the product.
    torch.manual_seed(0)
    a, b = torch.randn(2, side, side).to(mesh.device_type)
    want = a.double() @ b.double()
    all_right = True
    for name, (of_a, of_b) in WAYS.items():
        x = distribute_tensor(a, mesh, [of_a], src_data_rank=None)
        y = distribute_tensor(b, mesh, [of_b], src_data_rank=None)

        product = gemm_ladder.matmul(x, y, precision="split")

        got, wanted = own_parts(product, want)
        error = float((got - wanted).norm() / want.norm())
        all_right &= error <= TOLERANCE
        if distributed.get_rank() == 0:
            print(f"sharded by {name}: the product is {product.placements[0]}, off by {error:.1e}")
    return all_right


def main() -> None:
    parser = argparse.ArgumentParser(description="Multiplies sharded matrices, under torchrun.")
    parser.add_argument("--side", type=int, default=4096)
    parser.add_argument(
        "--device", choices=["cuda", "cpu"], default="cuda", help="cpu: a build with the emulator"
    )
    arguments = parser.parse_args()
    if not distributed.is_torchelastic_launched():
        parser.error("start it with torchrun")
    if arguments.side < 1:
        parser.error("--side must be at least 1")
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.exit(1, "error: PyTorch finds no GPU\n")
    all_right = multiply(join(arguments.device), arguments.side)
    distributed.barrier()
    distributed.destroy_process_group()
    # A thread of gloo may still hold a tensor, and would abort if Python shut down under it.
    sys.stdout.flush()
    os._exit(0 if all_right else 1)


if __name__ == "__main__":
    main()
