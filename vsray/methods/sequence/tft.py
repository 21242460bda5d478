"""The Temporal Fusion Transformer of Lim et al. (2021). Equation numbers are theirs.

Attention, and what follows it, is computed only for the steps to estimate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Annotated, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from vsray.methods.sequence.network import QUANTILES, Network, QuantileModule, WindowModule


class Dense(nn.Module):
    """A linear layer or, with `groups`, that many side by side on (groups, rows, features)."""

    def __init__(self, inputs: int, outputs: int, groups: int = 0) -> None:
        super().__init__()
        lead = (groups,) if groups else ()
        self.weight = nn.Parameter((2 * torch.rand(*lead, inputs, outputs) - 1) / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(*lead, 1, outputs))

    def forward(self, values: Tensor) -> Tensor:
        return values @ self.weight + self.bias


class Gate(nn.Module):
    """A gated linear unit (Eq. 5), added to what bypasses it, and normalised."""

    def __init__(self, inputs: int, outputs: int, dropout: float, groups: int = 0) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.dense = Dense(inputs, 2 * outputs, groups)
        # Normalising one or two numbers would leave nothing of their size.
        self.norm = nn.LayerNorm(outputs) if outputs > 2 else nn.Identity()

    def forward(self, values: Tensor, bypass: Tensor) -> Tensor:
        return self.norm(bypass + functional.glu(self.dense(self.dropout(values))))


class GatedResidual(nn.Module):
    """A gated residual network (Eq. 2 to 4)."""

    def __init__(
        self,
        inputs: int,
        hidden: int,
        outputs: int,
        dropout: float,
        context: bool = False,
        groups: int = 0,
    ) -> None:
        super().__init__()
        self.first = Dense(inputs, hidden, groups)
        self.second = Dense(hidden, hidden, groups)
        self.context = nn.Linear(hidden, hidden, bias=False) if context else None
        self.bypass = Dense(inputs, outputs, groups) if inputs != outputs else nn.Identity()
        self.gate = Gate(hidden, outputs, dropout, groups)

    def forward(self, values: Tensor, context: Tensor | None = None) -> Tensor:
        inner = self.first(values) + self.context(context) if self.context else self.first(values)
        return self.gate(self.second(functional.elu(inner)), self.bypass(values))


class Selection(nn.Module):
    """A variable selection network (Eq. 6 to 8), over variables with these counts of features."""

    def __init__(self, widths: Sequence[int], hidden: int, dropout: float, context: bool) -> None:
        super().__init__()
        count = len(widths)
        self.spans = list(pairwise(accumulate(widths, initial=0)))
        self.embeddings = nn.ModuleList(nn.Linear(width, hidden) for width in widths)
        self.weigh = GatedResidual(count * hidden, hidden, count, dropout, context)
        self.each = GatedResidual(hidden, hidden, hidden, 0, groups=count)

    def forward(self, values: Tensor, context: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return the variables' weighted sum, and their weights, shape (rows, steps, variables)."""
        # Slices, since LiteRT's converter fails on a split into one piece.
        pieces = zip(self.embeddings, self.spans, strict=True)
        embedded = [embed(values[..., start:stop]) for embed, (start, stop) in pieces]
        weights = self.weigh(torch.cat(embedded, 2), context).softmax(2)
        processed = self.each(torch.stack(embedded).flatten(1, 2))
        blend = (processed * weights.flatten(0, 1).T[..., None]).sum(0)
        return blend.reshape(embedded[0].shape), weights


class TFTOutput(NamedTuple):
    quantiles: Tensor
    """Shape (rows, outputs, `QUANTILES`)."""
    variables: Tensor
    """The weight of each observed and then each known variable, shape (rows, steps, variables)."""
    attention: Tensor
    """The leads' mean weight on each step of the window, and then on each lead."""


class TFTModule(QuantileModule):
    def __init__(self, settings: "TFT") -> None:
        shape = settings.shape
        super().__init__(shape)
        size = settings.hidden
        dropout = settings.dropout
        self.heads = settings.heads
        head_size = max(size // self.heads, 1)
        self.static = Selection([1] * shape.static, size, dropout, context=False)
        self.contexts = GatedResidual(size, size, size, dropout, groups=4)
        self.past = Selection(shape.observed + shape.known, size, dropout, context=True)
        self.encoder = nn.LSTM(size, size, batch_first=True)
        if shape.ahead:
            self.future = Selection(shape.known, size, dropout, context=True)
            self.decoder = nn.LSTM(size, size, batch_first=True)
        self.local = Gate(size, size, dropout)
        self.enrich = GatedResidual(size, size, size, dropout, context=True)
        self.query = Dense(size, head_size * self.heads)
        self.key = Dense(size, head_size * self.heads)
        self.value = Dense(size, head_size)
        self.attended = Gate(head_size, size, dropout)
        self.positionwise = GatedResidual(size, size, size, dropout)
        self.last = Gate(size, size, 0)
        self.output = Dense(size, shape.outputs // shape.leads * len(QUANTILES))

    def read(self, features: Tensor) -> TFTOutput:
        past, context = self.unpack(features)
        leads = self.shape.leads
        future = context[:, : -self.shape.static].unflatten(1, (leads, -1))
        static = context[:, None, -self.shape.static :]
        contexts = self.contexts(self.static(static)[0].transpose(0, 1).expand(4, -1, -1))
        selecting = contexts[0, :, None]
        enriching = contexts[1, :, None]

        selected, variables = self.past(past, selecting)
        steps, memory = self.encoder(selected, (contexts[2:3], contexts[3:]))
        if self.shape.ahead:
            coming = self.future(future, selecting)[0]
            selected = torch.cat([selected, coming], 1)
            steps = torch.cat([steps, self.decoder(coming, memory)[0]], 1)
        local = self.local(steps, selected)  # Eq. 17
        enriched = self.enrich(local, enriching)  # Eq. 18

        # Eq. 13 to 16: the heads share their values, so that their mean weights can be read.
        query = self.query(enriched[:, -leads:]).unflatten(2, (self.heads, -1)).transpose(1, 2)
        keys = self.key(enriched).unflatten(2, (self.heads, -1)).permute(0, 2, 3, 1)
        scores = query @ keys / keys.shape[2] ** 0.5
        if leads > 1:  # no lead attends to a later one
            is_later = scores.new_ones(scores.shape[2:]).triu(scores.shape[3] - leads + 1) > 0
            scores = scores.masked_fill(is_later, -torch.inf)
        attention = scores.softmax(3).mean(1)
        attended = self.attended(attention @ self.value(enriched), enriched[:, -leads:])
        fused = self.last(self.positionwise(attended), local[:, -leads:])  # Eq. 21 and 22
        quantiles = self.output(fused).flatten(1).unflatten(1, (-1, len(QUANTILES)))
        return TFTOutput(quantiles, variables, attention.mean(1))

    def forward(self, features: Tensor) -> Tensor:
        return self.read(features).quantiles


@dataclass(frozen=True)
class TFT(Network):
    heads: Annotated[int, Field(ge=1, le=64)] = 4

    def build(self) -> WindowModule:
        return TFTModule(self)
