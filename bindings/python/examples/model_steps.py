"""Models of Transformers with random weights, and steps of their work."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor

# Takes a model, and gives what does one step of its work and returns its output.
Task = Callable[[Any], Callable[[], Tensor]]


def training(shape: tuple[int, int], autocast: bool, model: Any) -> Callable[[], Tensor]:
    torch.manual_seed(1)
    text = torch.randint(1000, shape, device="cuda")
    # The weights stay the same, so that the outputs can be compared.
    optimizer = torch.optim.AdamW(model.parameters(), lr=0, fused=True)

    def step() -> Tensor:
        with torch.autocast("cuda", torch.bfloat16, enabled=autocast):
            output = model(text, labels=text)
        output.loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        logits: Tensor = output.logits.detach()
        return logits

    return step


def inference(shape: tuple[int, int], model: Any) -> Callable[[], Tensor]:
    torch.manual_seed(1)
    text = torch.randint(1000, shape, device="cuda")
    return torch.no_grad()(lambda: model(text).logits)


def generating(model: Any) -> Callable[[], Tensor]:
    prompt = torch.arange(32, device="cuda")[None]
    settings = {"min_new_tokens": 16, "max_new_tokens": 16, "do_sample": False, "pad_token_id": 0}
    return partial(model.generate, prompt, **settings)


def bert() -> Any:
    return transformers.BertForMaskedLM(transformers.BertConfig())


def gpt2() -> Any:
    return transformers.GPT2LMHeadModel(transformers.GPT2Config())


def llama() -> Any:
    config = transformers.LlamaConfig(hidden_size=2048, intermediate_size=5632, num_hidden_layers=6)
    return transformers.LlamaForCausalLM(config)
