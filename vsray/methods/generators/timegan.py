"""TimeGAN (Yoon, Jarrett and van der Schaar, 2019), with LSTMs as in the calibration paper."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from vsray.methods import training
from vsray.methods.device import device
from vsray.methods.generators import settling
from vsray.network import Array

_SETTLED = 0.15  # the discriminator rests while its cost is below this, as in the original
_ROUND = 50  # steps between two looks at the held-out windows
_COMPARED = 1000


class Recurrent(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int, latent: bool) -> None:
        super().__init__()
        self.cell = nn.LSTM(inputs, hidden, batch_first=True)
        self.dense = nn.Linear(hidden, outputs)
        self.activation = nn.Tanh() if latent else nn.Identity()

    def forward(self, steps: Tensor) -> Tensor:
        return self.activation(self.dense(self.cell(steps)[0]))


class Networks(nn.Module):
    """The five networks, and their costs on a batch of windows (windows, steps, variables)."""

    def __init__(self, variables: int, hidden: int) -> None:
        super().__init__()
        self.noise = variables + 2
        self.embedder = Recurrent(variables, hidden, hidden, latent=True)
        self.recovery = Recurrent(hidden, hidden, variables, latent=False)
        self.generator = Recurrent(2 * self.noise, hidden, hidden, latent=True)
        self.supervisor = Recurrent(hidden, hidden, hidden, latent=True)
        self.discriminator = Recurrent(hidden, hidden, 1, latent=False)

    def draw(self, count: int, steps: int) -> tuple[Tensor, Tensor]:
        """Return new latent sequences, before and after the supervisor."""
        # Half of the noise is one draw for the whole window, which lets a level last.
        noise = torch.randn(count, steps + 1, self.noise, device=device())
        raw = self.generator(torch.cat([noise[:, 1:], noise[:, :1].expand(-1, steps, -1)], 2))
        return raw, self.supervisor(raw)

    def cross_entropy(self, latent: Tensor, real: bool) -> Tensor:
        logits = self.discriminator(latent)
        return binary_cross_entropy_with_logits(logits, torch.full_like(logits, real))

    def reconstruction(self, windows: Tensor) -> Tensor:
        return mse_loss(self.recovery(self.embedder(windows)), windows).sqrt()

    def supervision(self, windows: Tensor) -> Tensor:
        with torch.no_grad():
            latent = self.embedder(windows)
        return mse_loss(self.supervisor(latent)[:, :-1], latent[:, 1:])

    def embedding(self, windows: Tensor) -> Tensor:
        latent = self.embedder(windows)
        supervised = mse_loss(self.supervisor(latent)[:, :-1], latent[:, 1:])
        return 10 * mse_loss(self.recovery(latent), windows).sqrt() + 0.1 * supervised

    def generation(self, windows: Tensor) -> Tensor:
        raw, supervised = self.draw(*windows.shape[:2])
        adversarial = 2 * self.cross_entropy(torch.cat([raw, supervised]), real=True)
        mismatch = (_moments(self.recovery(supervised)) - _moments(windows)).abs().mean()
        return adversarial + 10 * self.supervision(windows).sqrt() + 100 * mismatch

    def distance(self, windows: Tensor) -> Tensor:
        """Return the energy distance (Székely and Rizzo, 2013) of new windows from these.

        It takes in the changes between steps too, which a smooth series hides in its level.
        """
        drawn = self.recovery(self.draw(_COMPARED, windows.shape[1])[1])
        pace = windows.diff(dim=1).std() + 1e-9

        def with_changes(steps: torch.Tensor) -> torch.Tensor:
            return torch.cat([steps, steps.diff(dim=1) / pace], 1).flatten(1)

        real = with_changes(windows)
        fake = with_changes(drawn)
        within = torch.cdist(real, real).mean() + torch.cdist(fake, fake).mean()
        return 2 * torch.cdist(real, fake).mean() - within

    def discrimination(self, windows: Tensor) -> Tensor:
        with torch.no_grad():
            real = self.embedder(windows)
            fake = torch.cat(self.draw(*windows.shape[:2]))
        cost = self.cross_entropy(real, real=True) + 2 * self.cross_entropy(fake, real=False)
        return cost * (cost > _SETTLED)


def _moments(windows: Tensor) -> Tensor:
    """Return each step's mean and deviation, the spread of changes, and the variables' products.

    The original matches only the first two, which leaves the dynamics loose in a short training.
    """
    _, steps, variables = windows.shape
    lags = [lag for lag in (1, 2, 4, 8) if lag < steps]
    changes = [(windows[:, lag:] - windows[:, :-lag]).std((0, 1)) for lag in lags]
    flat = windows.reshape(-1, variables)
    products = (flat.T @ flat / len(flat)).flatten()[:: max(variables**2 // 64, 1)]
    by_step = torch.cat([windows.mean(0), windows.std(0)]).flatten() / steps
    return torch.cat([by_step, *changes, products]) * steps / 4


@dataclass(frozen=True)
class TimeGAN:
    """The autoencoder and the supervisor are prepared, and then all five train until they settle.

    A GAN's own costs tell nothing of its progress. So the last phase goes by the energy distance
    between its windows and held-out ones. No phase takes more than `steps`.
    """

    hidden: PositiveInt = 24
    steps: PositiveInt = 3000
    batch: PositiveInt = 128
    rate: PositiveFloat = 5e-3

    def generate(self, windows: Array, count: int, seed: int) -> Array:
        centre = windows.mean(axis=(0, 1))
        scale = windows.std(axis=(0, 1)) + 1e-9
        standardised, held_out = settling.split((windows - centre) / scale, seed)
        batches = (batch for (batch,) in training.shuffled([standardised], self.batch, seed))
        rates = np.full(min(self.steps, _ROUND), self.rate)
        with training.seeded(seed):
            networks = Networks(windows.shape[2], self.hidden)
            autoencoder = training.Adam(networks.embedder, networks.recovery)
            generator = training.Adam(networks.generator, networks.supervisor)
            discriminator = training.Adam(networks.discriminator)

            def encode(share: float) -> None:
                training.run_steps(autoencoder, networks.reconstruction, batches, 2 * share * rates)

            def supervise(share: float) -> None:
                training.run_steps(generator, networks.supervision, batches, share * rates)

            def compete(share: float) -> None:
                for rate in share * rates:
                    training.run_steps(generator, networks.generation, batches, [rate], clip=10)
                    training.run_steps(autoencoder, networks.embedding, batches, [rate / 10])
                    training.run_steps(discriminator, networks.discrimination, batches, [rate / 5])

            # The first two only prepare the last, which goes on training their networks.
            rounds = self.steps // len(rates)
            phases = [
                ("TimeGAN's reconstruction", encode, networks.reconstruction, min(rounds, 12)),
                ("TimeGAN's supervision", supervise, networks.supervision, min(rounds, 6)),
                ("TimeGAN's distance", compete, networks.distance, rounds),
            ]
            for name, train, cost, most in phases:
                settling.settle(f"{name}, held out", networks, train, partial(cost, held_out), most)
            with torch.no_grad():
                _, latent = networks.draw(count, windows.shape[1])
                return networks.recovery(latent).cpu().numpy() * scale + centre
