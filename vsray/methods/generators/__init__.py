"""Generators: from real windows to synthetic ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from vsray import names
from vsray.network import Array

GENERATORS = {
    "gaussian": "vsray.methods.generators.gaussian:Gaussian",
    "kde": "vsray.methods.generators.kde:KDE",
    "copula": "vsray.methods.generators.copula:Copula",
    "vae": "vsray.methods.generators.vae:VAE",
    "ctgan": "vsray.methods.generators.ctgan:CTGAN",
    "timegan": "vsray.methods.generators.timegan:TimeGAN",
    "diffusion": "vsray.methods.generators.diffusion:Diffusion",
}


class Generator(Protocol):
    """The constructor takes settings and nothing else."""

    def generate(self, windows: Array, count: int, seed: int) -> Array:
        """Return `count` new windows like these, which have no gaps and are of about unit size.

        The shape of both is (windows, steps, variables).
        """


@dataclass(frozen=True)
class Mixture:
    """The fusion of generators. Each makes an equal share of the windows, and they take turns."""

    members: Sequence[Generator]

    def generate(self, windows: Array, count: int, seed: int) -> Array:
        share = -(-count // len(self.members))
        drawn = np.stack([member.generate(windows, share, seed) for member in self.members], 1)
        return drawn.reshape(-1, *windows.shape[1:])[:count]


def load(name: str, settings: Mapping[str, Any]) -> Generator:
    """Return a generator. `a+b` is a mixture, whose settings are named `a.setting` and so on."""
    if "+" not in name:
        generator: Generator = names.load("generator", name, GENERATORS)(**settings)
        return generator
    return Mixture([load(member, names.prefixed(settings, member)) for member in name.split("+")])
