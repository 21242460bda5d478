"""TimeGAN (Yoon, Jarrett and van der Schaar, 2019), with LSTMs as in the calibration paper."""

from dataclasses import dataclass

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from vsray.methods import training
from vsray.methods.device import device
from vsray.network import Array

_SETTLED = 0.15  # the discriminator rests while its cost is below this, as in the original


class Recurrent(nn.Module):
    def __init__(self, before: int, hidden: int, after: int, latent: bool) -> None:
        super().__init__()
        self.cell = nn.LSTM(before, hidden, batch_first=True)
        self.dense = nn.Sequential(nn.Linear(hidden, after), nn.Tanh() if latent else nn.Identity())

    def forward(self, steps: Tensor) -> Tensor:
        return self.dense(self.cell(steps)[0])


class Networks(nn.Module):
    def __init__(self, variables: int, hidden: int) -> None:
        super().__init__()
        self.noise = variables + 2
        self.embedder = Recurrent(variables, hidden, hidden, latent=True)
        self.recovery = Recurrent(hidden, hidden, variables, latent=False)
        self.generator = Recurrent(2 * self.noise, hidden, hidden, latent=True)
        self.supervisor = Recurrent(hidden, hidden, hidden, latent=True)
        self.discriminator = Recurrent(hidden, hidden, 1, latent=False)

    def made_up(self, count: int, steps: int) -> tuple[Tensor, Tensor]:
        """Latent sequences, before and after the supervisor. Half of the noise is one draw for the
        whole window, which lets a level last."""
        noise = torch.randn(count, steps + 1, self.noise, device=device())
        raw = self.generator(torch.cat([noise[:, 1:], noise[:, :1].expand(-1, steps, -1)], 2))
        return raw, self.supervisor(raw)

    def judged(self, latent: Tensor, real: bool) -> Tensor:
        verdict = self.discriminator(latent)
        return binary_cross_entropy_with_logits(verdict, torch.full_like(verdict, real))

    def reconstruction(self, batch: list[Tensor]) -> Tensor:
        return mse_loss(self.recovery(self.embedder(batch[0])), batch[0]).sqrt()

    def supervision(self, batch: list[Tensor]) -> Tensor:
        with torch.no_grad():
            latent = self.embedder(batch[0])
        return mse_loss(self.supervisor(latent)[:, :-1], latent[:, 1:])

    def embedding(self, batch: list[Tensor]) -> Tensor:
        latent = self.embedder(batch[0])
        following = mse_loss(self.supervisor(latent)[:, :-1], latent[:, 1:])
        return 10 * mse_loss(self.recovery(latent), batch[0]).sqrt() + 0.1 * following

    def generation(self, batch: list[Tensor]) -> Tensor:
        latent = self.made_up(*batch[0].shape[:2])
        fooling = 2 * self.judged(torch.cat(latent), real=True)
        unlike = (_moments(self.recovery(latent[1])) - _moments(batch[0])).abs().mean()
        return fooling + 10 * self.supervision(batch).sqrt() + 100 * unlike

    def discrimination(self, batch: list[Tensor]) -> Tensor:
        with torch.no_grad():
            real, fake = self.embedder(batch[0]), torch.cat(self.made_up(*batch[0].shape[:2]))
        cost = self.judged(real, real=True) + 2 * self.judged(fake, real=False)
        return cost * (cost > _SETTLED)


def _moments(windows: Tensor) -> Tensor:
    """The original matches each step's mean and deviation. Within a short training that leaves
    the dynamics loose, so the spread of changes and of the variables' differences is matched
    too."""
    variables, lags = windows.shape[2], [lag for lag in (1, 2, 4, 8) if lag < windows.shape[1]]
    changes = [(windows[:, lag:] - windows[:, :-lag]).std((0, 1)) for lag in lags]
    flat = windows.reshape(-1, variables)
    together = (flat.T @ flat / len(flat)).flatten()[:: max(variables**2 // 64, 1)]
    by_step = torch.cat([windows.mean(0), windows.std(0)]).flatten() / windows.shape[1]
    return torch.cat([by_step, *changes, together]) * windows.shape[1] / 4


@dataclass(frozen=True)
class TimeGAN:
    """It trains the autoencoder, then the supervisor, and then all five networks together."""

    hidden: PositiveInt = 24
    steps: PositiveInt = 300
    """Of each phase."""
    batch: PositiveInt = 128
    rate: PositiveFloat = 5e-3

    def generate(self, windows: Array, count: int, seed: int) -> Array:
        centre, scale = windows.mean(axis=(0, 1)), windows.std(axis=(0, 1)) + 1e-9
        batches = training.shuffled([(windows - centre) / scale], self.batch, seed)
        rates = training.one_cycle(self.rate, self.steps)
        with training.seeded(seed):
            nets = Networks(windows.shape[2], self.hidden)
            coder = training.adam(nets.embedder, nets.recovery)
            maker, judge = (
                training.adam(nets.generator, nets.supervisor),
                training.adam(nets.discriminator),
            )
            training.run_steps(coder, nets.reconstruction, batches, 2 * rates)
            training.run_steps(maker, nets.supervision, batches, rates)
            for rate in rates:
                training.run_steps(maker, nets.generation, batches, [rate], clip=10)
                training.run_steps(coder, nets.embedding, batches, [rate / 10])
                training.run_steps(judge, nets.discrimination, batches, [rate / 5])
            with torch.no_grad():
                made = nets.recovery(nets.made_up(count, windows.shape[1])[1])
        return made.cpu().numpy() * scale + centre
