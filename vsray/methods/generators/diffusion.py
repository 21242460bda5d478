"""A denoising diffusion model (Ho et al., 2020), with the cosine schedule and a perceptron."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from vsray.methods import training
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

    def rows(self, scores: Array, count: int, seed: int) -> Array:
        width = scores.shape[1]
        network = training.perceptron([width + 8, *[self.hidden] * 3, width], seed)

        def velocity(noisy: Tensor, angle: Tensor) -> Tensor:
            waves = angle * angle.new_tensor([1, 2, 4, 8])
            return network(torch.cat([noisy, waves.sin(), waves.cos()], 1))

        def cost(batch: list[Tensor]) -> Tensor:
            noise, angle = (
                torch.randn_like(batch[0]),
                torch.rand_like(batch[0][:, :1]) * torch.pi / 2,
            )
            guess = velocity(angle.cos() * batch[0] + angle.sin() * noise, angle)
            return (guess - (angle.cos() * noise - angle.sin() * batch[0])).square().mean()

        rates = training.one_cycle(self.rate, self.epochs * -(-len(scores) // self.batch))
        with training.seeded(seed):
            training.run_steps(
                training.adam(network), cost, training.shuffled([scores], self.batch, seed), rates
            )
            rows = torch.randn(count, width, device=device())
            angles = torch.linspace(torch.pi / 2, 0, self.levels + 1, device=device())
            with torch.no_grad():
                for now, then in pairwise(angles):
                    clean = now.cos() * rows - now.sin() * velocity(rows, now.expand(count, 1))
                    # One step of the reverse chain, with the variance that is exact for normal
                    # data.
                    kept = (now.cos() / then.cos()).clamp(min=0)
                    rows = (
                        kept * then.sin() ** 2 * rows + (1 - kept**2) * then.cos() * clean
                    ) / now.sin() ** 2
                    rows += (1 - kept**2).sqrt() * torch.randn_like(rows)
        return rows.cpu().numpy()
