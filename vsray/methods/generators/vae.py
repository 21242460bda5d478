"""A variational autoencoder (Kingma and Welling, 2014), with the layers of the KL-fusion paper."""

from dataclasses import dataclass

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from vsray.methods import training
from vsray.methods.generators.components import OnComponents
from vsray.network import Array


@dataclass(frozen=True)
class VAE(OnComponents):
    """The decoder gives a mean and a variance, and samples have both. The mean alone, as in the
    paper, loses much of the spread."""

    latent: PositiveInt = 16
    epochs: PositiveInt = 30
    batch: PositiveInt = 128
    rate: PositiveFloat = 2e-3

    def rows(self, scores: Array, count: int, seed: int) -> Array:
        width, steps = scores.shape[1], -(-len(scores) // self.batch)
        encoder = training.perceptron([width, 128, 64, 2 * self.latent], seed)
        decoder = training.perceptron([self.latent, 64, 128, 2 * width], seed + 1)

        def normal(output: Tensor) -> torch.distributions.Normal:
            mean, spread = output.chunk(2, 1)
            return torch.distributions.Normal(
                mean, 0.05 + torch.nn.functional.softplus(spread), False
            )

        def cost(batch: list[Tensor]) -> Tensor:
            code = normal(encoder(batch[0]))
            divergence = (code.mean**2 + code.variance - 1) / 2 - code.scale.log()
            misfit = -normal(decoder(code.rsample())).log_prob(batch[0])
            return (misfit.sum(1) + warmth * divergence.sum(1)).mean()

        optimiser, batches = (
            training.adam(encoder, decoder),
            training.shuffled([scores], self.batch, seed),
        )
        rates = training.one_cycle(self.rate, self.epochs * steps).reshape(self.epochs, steps)
        with training.seeded(seed):
            for epoch, own in enumerate(rates, 1):
                warmth = min(4 * epoch / self.epochs, 1)
                training.run_steps(optimiser, cost, batches, own, clip=10)
            with torch.no_grad():
                return normal(decoder.cpu()(torch.randn(count, self.latent))).sample().numpy()
