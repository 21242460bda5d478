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
        return in_turns([member.generate(windows, share, seed) for member in self.members])[:count]


def in_turns(arrays: Sequence[Array]) -> Array:
    """Join equally long arrays, by taking a row of each in turn."""
    return np.stack(arrays, 1).reshape(-1, *arrays[0].shape[1:])


def members(name: str, settings: Mapping[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Return the generators in a name, with their settings: `a.setting` for those of `a+b`."""
    if "+" not in name:
        return [(name, dict(settings))]
    return [(member, names.prefixed(settings, member)) for member in name.split("+")]


def load(name: str, settings: Mapping[str, Any]) -> Generator:
    """Return a generator, which for `a+b` is a mixture."""
    parts = [
        names.load("generator", each, GENERATORS)(**own) for each, own in members(name, settings)
    ]
    return Mixture(parts) if len(parts) > 1 else parts[0]
