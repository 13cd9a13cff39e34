"""Two ranks on loopback. Each runs this file as a program."""

import itertools
import os
import sys
from pathlib import Path

import pytest
import torch
from torch.distributed.tensor import Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.debug import CommDebugMode

from gemm_ladder import matmul

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def torchrun(python, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("PYTHONPATH", str(EXAMPLES), prepend=":")
    options = ["--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    return lambda *arguments: python("-m", "torch.distributed.run", *options, *arguments)


def test_the_example_runs(torchrun, device, on_gpu):
    printed = torchrun(
        EXAMPLES / "sharded.py", "--device", device, "--side", "4096" if on_gpu else "33"
    )
    assert [line.split()[-4] for line in printed.splitlines() if "sharded by" in line] == [
        "S(0),",
        "S(1),",
        "P(sum),",
    ]


def test_the_rules_hold(torchrun, device):
    assert torchrun(__file__, device).count("all hold") == 2


def sharded(mesh, shape, placement):
    whole = torch.randint(-3, 4, shape).to(mesh.device_type, torch.float32)
    spread = distribute_tensor(whole, mesh, [placement], src_data_rank=None)
    return whole.requires_grad_(), spread.requires_grad_()


def matching_shards_need_no_traffic(mesh):
    for shapes, placements, wanted in [
        (((6, 4), (4, 8)), (Shard(0), Replicate()), Shard(0)),
        (((6, 4), (4, 8)), (Replicate(), Shard(1)), Shard(1)),
        (((6, 4), (4, 8)), (Shard(1), Shard(0)), Partial()),
        (((2, 6, 4), (4, 8)), (Shard(0), Replicate()), Shard(0)),
        (((2, 6, 4), (2, 4, 8)), (Shard(0), Shard(0)), Shard(0)),
        (((1, 6, 4), (2, 4, 8)), (Replicate(), Shard(0)), Shard(0)),
    ]:
        (a, x), (b, y) = map(sharded, [mesh] * 2, shapes, placements)
        with CommDebugMode() as traffic:
            product = matmul(x, y)
        assert (product.placements, traffic.get_total_counts()) == ((wanted,), 0)
        whole = Replicate() if wanted.is_partial() else wanted
        weights, spread = (x.detach() for x in sharded(mesh, product.shape, whole))
        product.backward(spread)
        (a @ b).backward(weights)
        for got, want in [(product, a @ b), (x.grad, a.grad), (y.grad, b.grad)]:
            assert torch.equal(*own_parts(got.detach(), want.detach())), (shapes, placements)


def any_shards_give_the_product_and_its_gradients(mesh):
    for shapes in [
        ((5, 3), (3, 7)),
        ((1, 3), (3, 1)),
        ((4, 2, 6), (6, 4)),
        ((3, 2, 3), (1, 3, 4)),
        ((3, 3, 2), (2, 5)),
    ]:
        ways = [[Replicate(), *map(Shard, range(len(shape)))] for shape in shapes]
        for placements in itertools.product(*ways):
            (a, x), (b, y) = map(sharded, [mesh] * 2, shapes, placements)
            got, want = matmul(x, y).full_tensor(), a @ b
            assert torch.equal(got, want), (shapes, placements)
            got.square().sum().backward()
            want.square().sum().backward()
            assert torch.equal(x.grad.full_tensor(), a.grad), (shapes, placements)
            assert torch.equal(y.grad.full_tensor(), b.grad), (shapes, placements)


def a_bias_follows_the_shards_of_the_product(mesh):
    for shapes, placements, wanted in [
        (((6, 4), (4, 8), (8,)), (Shard(0), Replicate(), Replicate()), Shard(0)),
        (((6, 4), (4, 8), (6, 1)), (Shard(0), Replicate(), Shard(0)), Shard(0)),
        (((6, 4), (4, 8), (8,)), (Replicate(), Shard(1), Shard(0)), Shard(1)),
        (((2, 6, 4), (4, 8), (2, 1, 8)), (Shard(0), Replicate(), Shard(0)), Shard(0)),
    ]:
        (a, x), (b, y), (c, z) = map(sharded, [mesh] * 3, shapes, placements)
        with CommDebugMode() as traffic:
            result = matmul(x, y, bias=z, activation="relu")
        assert (result.placements, traffic.get_total_counts()) == ((wanted,), 0)
        assert torch.equal(*own_parts(result.detach(), (a @ b + c).relu().detach())), shapes


def any_shards_give_an_activation_of_the_whole_sum(mesh):
    ways = [Replicate(), Shard(0), Shard(1)]
    for placements in itertools.product(ways, ways, ways[:2]):
        (a, x), (b, y), (c, z) = map(sharded, [mesh] * 3, [(5, 3), (3, 7), (7,)], placements)
        assert torch.equal(matmul(x, y, activation="relu").full_tensor(), (a @ b).relu())
        got = matmul(x, y, bias=z, activation="gelu").full_tensor()
        want = torch.nn.functional.gelu(a @ b + c)
        got.sum().backward()
        want.sum().backward()
        gradients = [spread.grad.full_tensor() for spread in (x, y, z)]
        torch.testing.assert_close([got, *gradients], [want, a.grad, b.grad, c.grad])


def a_pending_conjugation_follows_its_shard(mesh):
    a, b = torch.randint(-3, 4, (2, 6, 4, 2)).to(mesh.device_type, torch.float32)
    a, b = torch.view_as_complex(a), torch.view_as_complex(b)
    x, y = (
        distribute_tensor(whole, mesh, [placement], src_data_rank=None)
        for whole, placement in [(a, Shard(1)), (b, Replicate())]
    )
    assert torch.equal(*own_parts(matmul(x.mH, y), a.mH @ b))


def each_call_has_its_own_settings(mesh):
    x = distribute_tensor(torch.full((4, 4), 1 + 2**-16), mesh, [Shard(0)], src_data_rank=None)
    y = distribute_tensor(torch.eye(4), mesh, [Replicate()], src_data_rank=None)
    got = [float(matmul(x, y, rung=rung).to_local()[0, 0]) for rung in (None, "tf32", "naive")]
    assert got == [1 + 2**-16, 1, 1 + 2**-16]


if __name__ == "__main__":
    from sharded import join, own_parts

    torch.manual_seed(0)
    mesh = join(sys.argv[1])
    matching_shards_need_no_traffic(mesh)
    a_bias_follows_the_shards_of_the_product(mesh)
    a_pending_conjugation_follows_its_shard(mesh)
    each_call_has_its_own_settings(mesh)
    # The rest gathers, which gloo cannot do on a GPU.
    if (mesh.device_type, torch.distributed.get_backend()) != ("cuda", "gloo"):
        any_shards_give_the_product_and_its_gradients(mesh)
        any_shards_give_an_activation_of_the_whole_sum(mesh)
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
    print("all hold", flush=True)
    # DTensor's caches keep gloo's threads alive. One that frees a tensor while Python shuts down
    # aborts the process.
    os._exit(0)
