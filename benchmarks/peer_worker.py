"""OpenNMT-py in one process, set up to be as fast as we can make it.

The model, loss, batches, trainer and translator are OpenNMT-py's. What it has no option for and is
faster with is added around them: bfloat16, fused Adam, sparse embedding gradients in fine-tuning,
and no packing of equal lengths.
"""

import io
import json
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from onmt.constants import DefaultTokens
from onmt.inputters.dynamic_iterator import build_dynamic_dataset_iter
from onmt.inputters.inputter import build_vocab
from onmt.model_builder import build_base_model, build_model
from onmt.opts import train_opts
from onmt.trainer import build_trainer
from onmt.translate import GNMTGlobalScorer, Translator
from onmt.utils.optimizers import Optimizer
from onmt.utils.parse import ArgumentParser
from task import EXTRA_STEPS, Translate

if TYPE_CHECKING:
    from peer import PeerTask

BEAM = 4
GRADIENT_NORM = 5.0


def _options(task: "PeerTask") -> Any:
    corpus = {"path_src": f"{task.data}/train.ja", "path_tgt": f"{task.data}/train.en"}
    flags = {
        "data": json.dumps({"corpus": corpus}),
        "encoder_type": "brnn",
        "layers": 1,
        "global_attention": "general",
        "input_feed": 0,
        "word_vec_size": task.embedding,
        "hidden_size": task.hidden,
        "src_vocab": task.words("ja"),
        "tgt_vocab": task.words("en"),
        "src_vocab_size": task.vocabulary,
        "tgt_vocab_size": task.vocabulary,
        "dropout": task.dropout,
        "label_smoothing": task.smoothing,
        "normalization": "sents",
        "batch_size": task.batch,
        "bucket_size": 32768,
        "num_workers": task.loaders,
    } | ({"gpu_ranks": 0} if task.on_gpu else {})
    parser = ArgumentParser()
    train_opts(parser)
    options = parser.parse_args([f"--{name}={value}" for name, value in flags.items()])
    options.tgt = None  # The batcher reads it when it is given sentences with no targets.
    parser.update_model_opts(options)
    parser.validate_prepare_opts(options)
    return options


def _pack_only_if_padded(encoder: Any, inputs: Any) -> None:
    # Packed sequences cannot use oneDNN's LSTM.
    encoder.no_pack_padded_seq = len(inputs[1].unique()) == 1


def _force_lengths(translator: Any, end: int) -> None:
    """Each sentence ends at its last allowed step and no sooner, and then leaves its batch."""
    generate = translator._decode_and_generate

    def forced(*arguments: Any, src_len: Any, step: int, **keys: Any) -> Any:
        scores, attention = generate(*arguments, src_len=src_len, step=step, **keys)
        scores[:, end] = torch.where(step + 1 < src_len + EXTRA_STEPS, -1e4, 0.0)
        return scores, attention

    translator._decode_and_generate, translator.max_length_ratio = forced, 0


class Worker:
    """One process of a job, with its own copy of the model."""

    def __init__(self, task: "PeerTask", rank: int, barrier: Any, is_fresh: bool) -> None:
        self.task, self.rank, self.barrier = task, rank, barrier
        self.device, self.device_id = ("cuda", 0) if task.on_gpu else ("cpu", -1)
        native = re.search(r"avx512_bf16|amx_bf16", Path("/proc/cpuinfo").read_text())
        self.precision = task.precision or ("bfloat16" if native or task.on_gpu else "float32")
        self.options = _options(task)
        self.vocabs = build_vocab(self.options, {"src": [], "tgt": []})
        if is_fresh:
            self.model = build_model(self.options, self.options, self.vocabs, None, self.device_id)
        else:
            self.model = build_base_model(self.options, self.vocabs)
            self.restore(torch.load(task.checkpoint, "cpu"), assign=True)
            self.model.to(self.device)
        self.model.encoder.register_forward_pre_hook(_pack_only_if_padded)

    def restore(self, weights: Any, assign: bool = False) -> None:
        # OpenNMT-py's own method always aliases the tensors, which a fine-tune would then change.
        torch.nn.Module.load_state_dict(self.model, weights, assign=assign)

    def save(self) -> None:
        torch.save(self.model.state_dict(), self.task.checkpoint)

    def batches(self, *, sources: Any = None, targets: Any = None) -> Any:
        """Batches by length: of the given sentences, or else of the training set without end."""
        keys = {"task": "infer" if sources else "train", "src": sources, "tgt": targets}
        return build_dynamic_dataset_iter(
            self.options, {}, self.vocabs, device_id=self.device_id, **keys
        )

    def _trainer(self, optimiser: Any) -> Any:
        if self.precision != "float32":
            # Autocast around the whole loop would go on using its first copy of the weights.
            for module in (self.model, self.model.generator):
                autocast = torch.autocast(self.device, getattr(torch, self.precision))
                module.forward = autocast(module.forward)
        return build_trainer(self.options, self.device_id, self.model, self.vocabs, optimiser)

    def adam_trainer(self, schedule: Callable[[int], float]) -> Any:
        adam = torch.optim.Adam(self.model.parameters(), fused=True)
        return self._trainer(Optimizer(adam, self.task.rate, schedule, GRADIENT_NORM))

    def sgd_trainer(self) -> Any:
        for part in (self.model.encoder, self.model.decoder):
            part.embeddings.word_lut.sparse = True
        sgd, rate = torch.optim.SGD(self.model.parameters()), self.task.rate

        def clip(*_: object) -> None:
            # PyTorch cannot clip sparse gradients. With plain SGD, lowering the rate is the same.
            gradients = [weight.grad for weight in self.model.parameters()]
            values = [each.coalesce().values() if each.is_sparse else each for each in gradients]
            norm = float(torch.nn.utils.get_total_norm(values))
            sgd.param_groups[0]["lr"] = rate * GRADIENT_NORM / max(norm, GRADIENT_NORM)

        sgd.register_step_pre_hook(clip)
        return self._trainer(Optimizer(sgd, rate))

    def translator(self) -> Translate:
        model = self.model.eval()
        if self.precision == "int8":
            quantise: Any = torch.ao.quantization.quantize_dynamic
            quantise(model, dtype=torch.qint8, inplace=True)
        elif self.precision != "float32":
            model.to(getattr(torch, self.precision))
            model.generator.register_forward_hook(lambda _, __, scores: scores.float())
        translator = Translator(
            model,
            self.vocabs,
            gpu=self.device_id,
            beam_size=BEAM,
            max_length_ratio=1.25,
            global_scorer=GNMTGlobalScorer(1.0, 0.0, "avg", "none"),
            out_file=io.StringIO(),
            dump_beam="",
            report_score=False,
        )
        if self.task.initial:
            _force_lengths(translator, self.vocabs["tgt"].lookup_token(DefaultTokens.EOS))
        return lambda lines: [
            best for (best,) in translator._translate(self.batches(sources=lines))[1]
        ]

    def clock(self) -> float:
        if self.task.on_gpu:
            torch.cuda.synchronize()
        return time.perf_counter()

    def share(self, items: list[Any]) -> list[Any]:
        return items[self.rank :: self.task.processes]

    def time_together(self, work: Callable[[], object]) -> float:
        """Seconds until every process has done its work."""
        self.barrier.wait()
        start = self.clock()
        work()
        self.barrier.wait()
        return self.clock() - start
