"""A denoising diffusion model (Ho et al., 2020), with the cosine schedule and a perceptron."""

import math
from dataclasses import dataclass
from itertools import pairwise

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from vsray.methods import curves, training
from vsray.methods.device import device
from vsray.methods.generators.components import OnComponents
from vsray.network import Array


@dataclass(frozen=True)
class Diffusion(OnComponents):
    """At the angle a, a noisy row is cos(a) x + sin(a) noise. The network learns its velocity,
    cos(a) noise - sin(a) x (Salimans and Ho, 2022), which stays well scaled at both ends."""

    hidden: PositiveInt = 128
    levels: PositiveInt = 50
    epochs: PositiveInt = 60
    batch: PositiveInt = 256
    rate: PositiveFloat = 2e-3

    def sample(self, scores: Array, count: int, seed: int) -> Array:
        width = scores.shape[1]
        network = training.perceptron([width + 8, *[self.hidden] * 3, width], seed)

        def velocity(noisy: Tensor, angle: Tensor) -> Tensor:
            waves = angle * angle.new_tensor([1, 2, 4, 8])
            return network(torch.cat([noisy, waves.sin(), waves.cos()], 1))

        def cost(batch: list[Tensor]) -> Tensor:
            (clean,) = batch
            noise = torch.randn_like(clean)
            angle = torch.rand_like(clean[:, :1]) * torch.pi / 2
            estimate = velocity(angle.cos() * clean + angle.sin() * noise, angle)
            return (estimate - (angle.cos() * noise - angle.sin() * clean)).square().mean()

        batches = training.shuffled([scores], self.batch, seed)
        rates = training.one_cycle(self.rate, self.epochs * math.ceil(len(scores) / self.batch))
        with training.seeded(seed):
            optimiser = training.Adam(network)
            for epoch_rates in rates.reshape(self.epochs, -1):
                curves.note("Diffusion", training.run_steps(optimiser, cost, batches, epoch_rates))
            rows = torch.randn(count, width, device=device())
            angles = torch.linspace(torch.pi / 2, 0, self.levels + 1, device=device())
            with torch.no_grad():
                for now, then in pairwise(angles):
                    clean = now.cos() * rows - now.sin() * velocity(rows, now.expand(count, 1))
                    # A step of the reverse chain, with the variance that is exact for normal data.
                    signal = (now.cos() / then.cos()).clamp(min=0)
                    variance = 1 - signal**2
                    blend = signal * then.sin() ** 2 * rows + variance * then.cos() * clean
                    rows = blend / now.sin() ** 2 + variance.sqrt() * torch.randn_like(rows)
        return rows.cpu().numpy()
