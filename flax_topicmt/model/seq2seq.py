"""A bidirectional LSTM encoder and an attentional LSTM decoder that start from a topic vector."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from flax_topicmt.config import ModelConfig, TopicConfig
from flax_topicmt.model.layers import Dense, Halves, Output, Table, Words, dropout
from flax_topicmt.model.lstm import LSTM, Carry
from flax_topicmt.text.symbols import END, PAD

Params = dict[str, Any]
Inputs = TypeVar("Inputs", bound=Array | Words)


@dataclass(frozen=True)
class Architecture:
    sizes: ModelConfig
    source_words: int  # Tags included.
    target_words: int
    topic_size: int = 0
    topic_into: str = TopicConfig.into
    # Whether the topic is also added to the decoder's input and output at every step.
    topic_every_step: bool = False
    dtype: str = "float32"


class Annotations(NamedTuple):
    """What the decoder reads at every step."""

    keys: Float[Array, "B S H"]
    values: Float[Array, "B S H"]  # With the context's half of the attentional layer applied.
    mask: Bool[Array, "B S"]
    topic: Float[Array, "B P"]


class DecoderState(NamedTuple):
    carries: tuple[Carry, ...]
    attentional: Float[Array, "B K H"]


class Part(nn.Module):
    architecture: Architecture
    dropout: float = 0.0

    def drop(self, inputs: Inputs) -> Inputs:
        def one(leaf: Array) -> Array:
            key = self.make_rng("dropout") if self.has_rng("dropout") else None
            return dropout(leaf, self.dropout, key) if leaf.dtype.kind == "f" else leaf

        dropped: Inputs = jax.tree.map(one, inputs)
        return dropped

    def starts_from_topic(self, name: str) -> bool:
        return self.architecture.topic_size > 0 and self.architecture.topic_into in (name, "both")


class Encoder(Part):
    @nn.compact
    def __call__(
        self,
        inputs: Float[Array, "B S E"] | Words,
        mask: Bool[Array, "B S"],
        topic: Float[Array, "B P"],
    ) -> tuple[Float[Array, "B S H"], Carry]:
        sizes, dtype = self.architecture.sizes, self.architecture.dtype
        half = sizes.hidden // 2
        lstm = partial(LSTM, half, dtype, sizes.forget_bias)
        zeros = ahead = behind = jnp.zeros((len(mask), half))
        if self.starts_from_topic("encoder"):
            # Equations 1 and 3 of Takada et al.
            initial = jnp.tanh(Dense(sizes.hidden, dtype, name="topic")(topic))
            ahead, behind = jnp.split(initial, 2, axis=-1)
        for layer in range(sizes.encoder_layers):
            inputs = self.drop(inputs)
            both = (
                lstm(name=f"forward{layer}")(inputs, Carry(zeros, ahead), mask),
                lstm(reverse=True, name=f"backward{layer}")(inputs, Carry(zeros, behind), mask),
            )
            outputs, final = jax.tree.map(lambda *halves: jnp.concatenate(halves, axis=-1), *both)
            inputs = outputs
        return outputs, final


class Decoder(Part):
    def setup(self) -> None:
        sizes, dtype = self.architecture.sizes, self.architecture.dtype
        self.layers = [
            LSTM(sizes.hidden, dtype, sizes.forget_bias) for _ in range(sizes.decoder_layers)
        ]
        self.keys = Dense(sizes.hidden, dtype, bias_init=None)
        self.combine = Halves(sizes.hidden, dtype)
        self.topic = Dense(sizes.hidden, dtype)
        self.topic_input = Dense(sizes.embedding, dtype, bias_init=None)
        self.topic_output = Dense(sizes.hidden, dtype, bias_init=None)

    def start(
        self, values: Array, mask: Array, final: Carry, topic: Array
    ) -> tuple[Annotations, Carry]:
        """Every layer starts from the encoder's final carry, plus tanh(W t + b)."""
        if self.starts_from_topic("decoder"):
            final = final._replace(hidden=final.hidden + jnp.tanh(self.topic(topic)))
        return Annotations(self.keys(values), self.combine.first(values), mask, topic), final

    def attend(
        self, hidden: Float[Array, "B N H"], annotations: Annotations
    ) -> tuple[Float[Array, "B N H"], Float[Array, "B N S"]]:
        """Luong's global attention with the general score. N is time or beam."""
        scores = jnp.einsum("bnh,bsh->bns", hidden, annotations.keys)
        weights = jax.nn.softmax(jnp.where(annotations.mask[:, None], scores, -1e9))
        context = jnp.einsum("bns,bsh->bnh", weights, annotations.values)
        combined = context + self.combine.second(hidden)
        if self.architecture.topic_every_step:
            combined += self.topic_output(annotations.topic)[:, None]
        return jnp.tanh(combined), weights

    def with_topic(self, inputs: Any, annotations: Annotations) -> Any:
        if not self.architecture.topic_every_step:
            return inputs
        offset = self.topic_input(annotations.topic)[:, None]
        return inputs._replace(offset=offset) if isinstance(inputs, Words) else inputs + offset

    def step(
        self, inputs: Float[Array, "B K E"], state: DecoderState, annotations: Annotations
    ) -> tuple[DecoderState, Float[Array, "B K S"]]:
        inputs = self.with_topic(inputs, annotations)
        if self.architecture.sizes.input_feeding:
            inputs = jnp.concatenate([inputs, state.attentional], axis=-1)
        carries = []
        for layer, carry in zip(self.layers, state.carries, strict=True):
            carries.append(layer.step(self.drop(inputs), carry))
            inputs = carries[-1].hidden
        attentional, weights = self.attend(inputs, annotations)
        return DecoderState(tuple(carries), attentional), weights

    def initial_state(self, carry: Carry, beam: int) -> DecoderState:
        carry = jax.tree.map(lambda leaf: jnp.repeat(leaf[:, None], beam, axis=1), carry)
        return DecoderState((carry,) * len(self.layers), jnp.zeros_like(carry.hidden))

    def __call__(
        self, inputs: Any, mask: Array, carry: Carry, annotations: Annotations
    ) -> Float[Array, "B T H"]:
        if self.architecture.sizes.input_feeding:
            return self.drop(self._feed(inputs, carry, annotations))
        inputs = self.with_topic(inputs, annotations)
        for layer in self.layers:
            inputs, _ = layer(self.drop(inputs), carry, mask)
        return self.drop(self.attend(inputs, annotations)[0])

    def _feed(self, inputs: Array, carry: Carry, annotations: Annotations) -> Array:
        def step(self: Decoder, state: DecoderState, inputs: Array) -> tuple[DecoderState, Array]:
            state, _ = self.step(inputs[:, None], state, annotations)
            return state, state.attentional[:, 0]

        rngs: dict[Any, bool] = {"params": False, "dropout": True}
        loop = nn.scan(step, variable_broadcast="params", split_rngs=rngs, in_axes=1, out_axes=1)
        outputs: Array = loop(self, self.initial_state(carry, 1), inputs)[1]
        return outputs


class Seq2Seq(Part):
    """Sentences are ids with padding last. A target ends with END; `topic` may be zero wide."""

    # Whether the LSTMs project each row of the tables, in place of each token. That is less work
    # on a batch's own rows, and dropout then has one mask for a word wherever it stands.
    by_word: bool = False

    def setup(self) -> None:
        shape, dtype = self.architecture, self.architecture.dtype
        self.source = Table(shape.source_words, shape.sizes.embedding, dtype)
        self.target = Table(shape.target_words, shape.sizes.embedding, dtype)
        self.output = Output(shape.target_words, shape.sizes.hidden, dtype)
        self.encoder = Encoder(shape, self.dropout)
        self.decoder = Decoder(shape, self.dropout)

    def encode(
        self, source: Int[Array, "B S"], topic: Float[Array, "B P"]
    ) -> tuple[Annotations, Carry]:
        mask = source != PAD
        inputs = Words(self.source.table, source) if self.by_word else self.source(source)
        values, final = self.encoder(inputs, mask, topic)
        return self.decoder.start(values, mask, final, topic)

    def states(
        self, source: Int[Array, "B S"], target: Int[Array, "B T"], topic: Float[Array, "B P"]
    ) -> Float[Array, "B T H"]:
        """The state from which each target token is predicted, under teacher forcing."""
        return self.decode(target, *self.encode(source, topic))

    def decode(
        self, target: Int[Array, "B T"], annotations: Annotations, carry: Carry
    ) -> Float[Array, "B T H"]:
        previous = jnp.pad(target[:, :-1], ((0, 0), (1, 0)), constant_values=END)
        by_word = self.by_word and not self.architecture.sizes.input_feeding
        inputs = Words(self.target.table, previous) if by_word else self.target(previous)
        return self.decoder(inputs, target != PAD, carry, annotations)

    def __call__(
        self, source: Int[Array, "B S"], target: Int[Array, "B T"], topic: Float[Array, "B P"]
    ) -> Float[Array, "B T V"]:
        return self.output(self.states(source, target, topic))

    def step(
        self, previous: Int[Array, "B K"], state: DecoderState, annotations: Annotations
    ) -> tuple[DecoderState, Float[Array, "B K S"]]:
        """The state from which the next token is predicted, and the attention behind it."""
        return self.decoder.step(self.target(previous), state, annotations)


def initial_params(architecture: Architecture, seed: int | Array) -> Params:
    key = jax.random.key(seed)
    ids = jnp.ones((1, 1), jnp.int32)
    topic = jnp.zeros((1, architecture.topic_size))
    return dict(Seq2Seq(architecture).init(key, ids, ids, topic)["params"])
