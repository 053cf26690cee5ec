"""Yardsticks in PyTorch alone: its matmul peak, and training a model of our shape on cuDNN's LSTM.

The model is spared all that it can be: its batches are already on the device, and every sentence
has the corpus's mean length, so that there is no padding.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from task import Figures, Task, matmul_peak, mean_words, timed
from torch import nn


@dataclass(frozen=True, kw_only=True)
class PlainTask(Task):
    on_gpu: bool
    precision: str
    embedding: int = 0
    hidden: int = 0
    vocabulary: int = 0
    batch: int = 0
    steps: int = 0

    @property
    def device(self) -> str:
        return "cuda" if self.on_gpu else "cpu"


class Model(nn.Module):
    def __init__(self, embedding: int, hidden: int, words: int) -> None:
        super().__init__()
        self.source, self.target = nn.Embedding(words, embedding), nn.Embedding(words, embedding)
        self.encoder = nn.LSTM(embedding, hidden // 2, batch_first=True, bidirectional=True)
        self.decoder = nn.LSTM(embedding, hidden, batch_first=True)
        self.keys, self.combine = nn.Linear(hidden, hidden, False), nn.Linear(2 * hidden, hidden)
        self.output, self.drop = nn.Linear(hidden, words), nn.Dropout(0.25)

    def forward(self, source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        values, final = self.encoder(self.drop(self.source(source)))
        carry = tuple(torch.cat(tuple(halves), -1)[None] for halves in final)
        states, _ = self.decoder(self.drop(self.target(target[:, :-1])), carry)
        context = (states @ self.keys(values).mT).softmax(-1) @ values
        logits = self.output(self.drop(self.combine(torch.cat([context, states], -1)).tanh()))
        labels = target[:, 1:].flatten()
        return nn.functional.cross_entropy(logits.flatten(0, 1), labels, label_smoothing=0.1)


def machine(task: PlainTask) -> Figures:
    def product_of(size: int) -> Callable[[], object]:
        matrix = torch.randn(size, size, dtype=getattr(torch, task.precision), device=task.device)
        return lambda: (matrix @ matrix)[0, 0].item()

    return {"peak": matmul_peak(task.on_gpu, product_of)}


def throughput(task: PlainTask) -> Figures:
    model = Model(task.embedding, task.hidden, task.vocabulary).to(task.device)
    adam = torch.optim.Adam(model.parameters(), fused=True)
    source, target = (round(mean_words(task.lines(f"train.{code}"))) for code in ("ja", "en"))
    batch = [
        torch.randint(task.vocabulary, (task.batch, length), device=task.device)
        for length in (source, target + 2)
    ]

    def train() -> Any:
        for _ in range(task.steps):
            adam.zero_grad()
            with torch.autocast(task.device, getattr(torch, task.precision)):
                loss = model(*batch)
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 5.0)
            adam.step()
        return model.output.bias[0].item()

    train()
    return {"seconds": timed(train) / (task.steps * task.batch * (target + 1))}


def main() -> None:
    task = PlainTask(**json.loads(sys.argv[1]))
    figures = {"machine": machine, "throughput": throughput}[task.job](task)
    if task.on_gpu:
        figures["device_mb"] = torch.cuda.max_memory_allocated() / 2**20
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
