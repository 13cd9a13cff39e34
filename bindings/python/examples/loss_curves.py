"""Trains a small GPT-2 in f64, in f32, and in f32 under `ladder-run`, and prints the losses.

    python loss_curves.py > loss_curves.json

The model predicts the next byte of the help texts that come with Python. All three runs have the
same initial weights and batches, and no dropout.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from pydoc_data.topics import topics

from measure_programs import machine, taken_share

STEPS, BATCH, LENGTH = 400, 32, 256
LAYERS, WIDTH, HEADS = 4, 512, 8
LEARNING_RATE, WARM_UP = 5e-4, 40


def train(dtype: str) -> list[float]:
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=256, n_positions=LENGTH, n_embd=WIDTH, n_layer=LAYERS, n_head=HEADS
    )
    model = transformers.GPT2LMHeadModel(config).eval().to("cuda", getattr(torch, dtype))
    optimizer = torch.optim.AdamW(model.parameters(), lr=LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / WARM_UP, 1) * (1 - step / STEPS)
    )
    text = torch.tensor(list("".join(topics.values()).encode()), device="cuda")
    starts = torch.randint(len(text) - LENGTH, (STEPS, BATCH, 1)).cuda()
    losses = []
    for start in starts:
        batch = text[start + torch.arange(LENGTH + 1, device="cuda")]
        # The model's own loss would be in f32, whatever its type.
        loss = torch.nn.functional.cross_entropy(model(batch[:, :-1]).logits.mT, batch[:, 1:])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        losses.append(loss.detach())
    return torch.stack(losses).tolist()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        log, this = Path(folder, "calls.csv"), [sys.executable, __file__]
        commands = {
            "f64": [*this, "float64"],
            "f32": [*this, "float32"],
            "ladder-run": ["ladder-run", f"--log={log}", *this, "float32"],
        }
        runs = {name: subprocess.Popen(x, stdout=subprocess.PIPE) for name, x in commands.items()}
        losses = {name: json.loads(run.communicate()[0]) for name, run in runs.items()}
        model = f"GPT-2 of {LAYERS} layers of {WIDTH}, on {BATCH} x {LENGTH} bytes a step"
        print(json.dumps({**machine(), "model": model, "taken_share": taken_share(log), **losses}))


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(train(sys.argv[1])))
    else:
        main()
