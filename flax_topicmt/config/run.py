"""The settings of a run. A size of 0 follows from the corpus; see `training.sizing`."""

from dataclasses import dataclass, field
from typing import Literal

from flax_topicmt.config.data import DataConfig
from flax_topicmt.config.device import DeviceConfig
from flax_topicmt.config.values import Count, Share

# Source, then target: read forward or reversed. Murakami's JE, jE, je and Je.
Direction = Literal["ff", "rf", "rr", "fr"]


@dataclass(frozen=True)
class TextConfig:
    # "sentencepiece" learns subwords from raw text. "tokens" splits ready-made tokens at spaces.
    # "words" splits Japanese with MeCab and other languages as Moses does.
    tokenizer: Literal["sentencepiece", "tokens", "words"] = "sentencepiece"
    # The most subwords or words a side.
    vocabulary: int = 0
    lowercase: bool = False
    # In tokens. Longer pairs are left out of training, and longer inputs go in pieces.
    max_length: Count = 96


@dataclass(frozen=True)
class ModelConfig:
    embedding: int = 0
    # The decoder's units. Each direction of the encoder has half as many.
    hidden: int = 0
    encoder_layers: Count = 1
    decoder_layers: Count = 1
    # What the forget gates' biases start from. At 0, a topic that only starts the LSTMs fades
    # within a few words, and is slow to be learned.
    forget_bias: float = 1.0
    # Luong's input feeding. It puts attention inside the time loop, which is slower.
    input_feeding: bool = False


@dataclass(frozen=True)
class TopicConfig:
    # A name in `topics.METHODS`. "auto" takes "ours" if the corpus has 20 documents or more,
    # else "tag_transform" if it has labels, and otherwise "none".
    method: str = "auto"
    # Which LSTM starts from the topic vector.
    into: Literal["encoder", "decoder", "both"] = "both"
    # A finished run, whose vocabularies doc_mean and doc_nouns take and whose embeddings they
    # average. If empty, they train one first.
    base: str = ""


@dataclass(frozen=True)
class EnsembleConfig:
    # A run has one member for each direction and seed.
    directions: tuple[Direction, ...] = ("ff", "rr")
    seeds: Count = 1


@dataclass(frozen=True)
class TrainConfig:
    # Updates for each member.
    steps: int = 0
    # Sentences in a batch.
    batch: int = 0
    # "lazy_adam" is Adam without momentum on the vocabulary's tables, so that a step touches only
    # the rows that its batch uses.
    optimizer: Literal["lazy_adam", "adam"] = "lazy_adam"
    # The peak learning rate.
    rate: float = 0.0
    # "decay" warms up and then falls to zero at the last step.
    schedule: Literal["decay", "constant"] = "decay"
    # "sampled" scores the batch's own words and a sample of the others.
    softmax: Literal["sampled", "full"] = "sampled"
    dropout: Share = 0.25
    label_smoothing: Share = 0.1
    # The largest gradient norm.
    clip: float = 5.0
    # Steps between checks, each of which scores the dev set and saves a checkpoint.
    check_every: int = 0
    # A member stops after this many checks without a better dev BLEU; 0 for never.
    patience: int = 5
    # The most dev sentences that a check translates, and that are held out if there is no dev set.
    dev_size: Count = 1000
    # A run whose vocabularies and weights this one starts from, with a fresh schedule.
    init_from: str = ""


@dataclass(frozen=True)
class CoverageConfig:
    # An outside corpus: a memory's folder, a file of pairs or a prefix. It becomes the run's
    # memory, in place of the training set.
    corpus: str = ""
    # The sentences to be translated. Training gains the outside pairs that cover them.
    input: str = ""
    # How many pairs for each sentence, and for each of its words; 0 for Murakami's numbers.
    per_sentence: int = 0
    per_word: int = 0


@dataclass(frozen=True)
class Config:
    data: DataConfig = field(default_factory=DataConfig)
    text: TextConfig = TextConfig()
    model: ModelConfig = ModelConfig()
    topic: TopicConfig = TopicConfig()
    ensemble: EnsembleConfig = EnsembleConfig()
    train: TrainConfig = TrainConfig()
    coverage: CoverageConfig = CoverageConfig()
    device: DeviceConfig = field(default_factory=DeviceConfig)
