"""A variational autoencoder (Kingma and Welling, 2014), with the layers of the KL-fusion paper."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.distributions import Normal

from vsray.methods import training
from vsray.methods.generators import settling
from vsray.methods.generators.components import OnComponents
from vsray.network import Array


@dataclass(frozen=True)
class VAE(OnComponents):
    """The decoder gives a variance too. Its mean alone, as in the paper, loses much spread.

    Such a decoder needs no code for nearly normal data, so most latent units would stay unused.
    Each unit therefore has a little divergence for free (Kingma et al., 2016). It trains until the
    evidence bound of held-out windows stops rising, or for at most `epochs`.
    """

    latent: PositiveInt = 16
    epochs: PositiveInt = 300
    batch: PositiveInt = 128
    rate: PositiveFloat = 2e-3
    free: NonNegativeFloat = 0.25
    """In nats."""

    def sample(self, scores: Array, count: int, seed: int) -> Array:
        width = scores.shape[1]
        encoder = training.perceptron([width, 128, 64, 2 * self.latent], seed)
        decoder = training.perceptron([self.latent, 64, 128, 2 * width], seed + 1)

        def cost(rows: Tensor) -> Tensor:
            code = _normal(encoder(rows))
            divergence = (code.mean**2 + code.variance - 1) / 2 - code.scale.log()
            misfit = -_normal(decoder(code.rsample())).log_prob(rows)
            return misfit.sum(1).mean() + divergence.mean(0).clamp(min=self.free).sum()

        rows, held_out = settling.split(scores, seed)
        optimiser = training.Adam(encoder, decoder)
        batches = (batch for (batch,) in training.shuffled([rows], self.batch, seed))
        rates = np.full(math.ceil(len(rows) / self.batch), self.rate)

        def epoch(share: float) -> None:
            training.run_steps(optimiser, cost, batches, share * rates, clip=10)

        with training.seeded(seed):
            networks = nn.ModuleList([encoder, decoder])
            settling.settle("VAE, held out", networks, epoch, lambda: cost(held_out), self.epochs)
            with torch.no_grad():
                return _normal(decoder.cpu()(torch.randn(count, self.latent))).sample().numpy()


def _normal(output: Tensor) -> Normal:
    mean, spread = output.chunk(2, 1)
    return Normal(mean, 0.05 + nn.functional.softplus(spread), validate_args=False)
