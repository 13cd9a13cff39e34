"""Programs that know nothing of gemm-ladder, for `measure_programs.py` to run with and without it.

    python unchanged_programs.py gpt2

It imports what it needs and prints `null`. At the first line of its input it builds the program,
and prints samples of one step's results. Each further line is a number of steps, and it prints the
seconds that each of those took on average.
"""

import importlib
import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

SIDE = 8192
SAMPLE = 4096


@dataclass
class Program:
    step: Callable[[], Any]
    wait: Callable[[Any], object]
    """For the result of a step."""
    results: list[Any]
    """Of the first step."""


def of_torch(make: Callable[[], Any], task: Callable[[Any], Callable[[], Any]]) -> Program:
    """Its results are the output, and the gradient of each weight matrix."""
    import torch

    torch.manual_seed(0)
    with torch.device("cuda"):
        # With no dropout.
        model = make().eval()
    step = task(model)
    gradients: list[Any] = []
    hooks = [
        weight.register_hook(lambda gradient: gradients.append(sample(gradient).float()))
        for weight in model.parameters()
        if weight.dim() == 2
    ]
    results = [step().float()]
    for hook in hooks:
        hook.remove()
    if gradients:
        results.append(torch.cat(gradients))
    return Program(step, lambda _: torch.cuda.synchronize(), results)


def of_transformers(name: str) -> Program:
    from model_steps import bert, generating, gpt2, inference, llama, training

    programs: dict[str, Any] = {
        "gpt2": (gpt2, partial(training, (8, 1024), False)),
        "bert": (bert, partial(training, (16, 512), False)),
        "llama": (llama, partial(training, (4, 1024), False)),
        "bert-autocast": (bert, partial(training, (16, 512), True)),
        "bert-small": (bert, partial(inference, (1, 128))),
        "decode": (lambda: llama().bfloat16(), generating),
    }
    return of_torch(*programs[name])


def of_timm(_: str) -> Program:
    import timm
    import torch

    def training(model: Any) -> Callable[[], Any]:
        images = torch.randn(64, 3, 224, 224, device="cuda")
        labels = torch.randint(1000, (64,), device="cuda")
        optimizer = torch.optim.AdamW(model.parameters(), lr=0, fused=True)

        def step() -> Any:
            logits = model(images)
            torch.nn.functional.cross_entropy(logits, labels).backward()
            optimizer.step()
            optimizer.zero_grad()
            return logits.detach()

        return step

    return of_torch(partial(timm.create_model, "vit_base_patch16_224"), training)


def of_cupy(name: str) -> Program:
    import cupy

    dtype = cupy.float64 if name == "cupy-f64" else cupy.float32
    a, b = cupy.random.default_rng(0).standard_normal((2, SIDE, SIDE), dtype)
    return Program(lambda: a @ b, lambda _: cupy.cuda.Device().synchronize(), [a @ b])


def of_jax(_: str) -> Program:
    import jax

    a, b = jax.random.normal(jax.random.key(0), (2, SIDE, SIDE))
    step = partial(jax.numpy.matmul, a, b, precision="highest")
    return Program(step, jax.block_until_ready, [step()])


def sample(array: Any) -> Any:
    flat = array.reshape(-1)
    return flat[:: len(flat) // SAMPLE | 1]


# Each with the module that it takes longest to import.
MAKERS = {
    "vit": ("timm", of_timm),
    "cupy": ("cupy", of_cupy),
    "cupy-f64": ("cupy", of_cupy),
    "jax": ("jax", of_jax),
}


def main(name: str) -> None:
    module, make = MAKERS.get(name, ("transformers.modeling_utils", of_transformers))
    importlib.import_module(module)
    print("null", flush=True)
    if not sys.stdin.readline():
        return
    program = make(name)
    print(json.dumps([sample(result).tolist() for result in program.results]), flush=True)
    program.results.clear()
    for line in sys.stdin:
        start = time.perf_counter()
        for _ in range(int(line)):
            result = program.step()
        program.wait(result)
        print((time.perf_counter() - start) / int(line), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
