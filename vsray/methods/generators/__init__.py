"""Generators: from real windows to synthetic ones."""

from typing import Protocol

from vsray.network import Array

GENERATORS = {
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
