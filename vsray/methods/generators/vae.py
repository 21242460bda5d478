"""A variational autoencoder (Kingma and Welling, 2014), with the layers of the KL-fusion paper."""

import math
from dataclasses import dataclass

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.distributions import Normal

from vsray.methods import training
from vsray.methods.generators.components import OnComponents
from vsray.network import Array


@dataclass(frozen=True)
class VAE(OnComponents):
    """The decoder gives a variance too. Its mean alone, as in the paper, loses much spread."""

    latent: PositiveInt = 16
    epochs: PositiveInt = 30
    batch: PositiveInt = 128
    rate: PositiveFloat = 2e-3

    def sample(self, scores: Array, count: int, seed: int) -> Array:
        width = scores.shape[1]
        encoder = training.perceptron([width, 128, 64, 2 * self.latent], seed)
        decoder = training.perceptron([self.latent, 64, 128, 2 * width], seed + 1)

        def cost(batch: list[Tensor]) -> Tensor:
            code = _normal(encoder(batch[0]))
            divergence = (code.mean**2 + code.variance - 1) / 2 - code.scale.log()
            misfit = -_normal(decoder(code.rsample())).log_prob(batch[0])
            return (misfit.sum(1) + divergence_weight * divergence.sum(1)).mean()

        optimiser = training.Adam(encoder, decoder)
        batches = training.shuffled([scores], self.batch, seed)
        rates = training.one_cycle(self.rate, self.epochs * math.ceil(len(scores) / self.batch))
        with training.seeded(seed):
            for epoch, epoch_rates in enumerate(rates.reshape(self.epochs, -1), 1):
                divergence_weight = min(4 * epoch / self.epochs, 1)
                training.run_steps(optimiser, cost, batches, epoch_rates, clip=10)
            with torch.no_grad():
                return _normal(decoder.cpu()(torch.randn(count, self.latent))).sample().numpy()


def _normal(output: Tensor) -> Normal:
    mean, spread = output.chunk(2, 1)
    return Normal(mean, 0.05 + nn.functional.softplus(spread), validate_args=False)
