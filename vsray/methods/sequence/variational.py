"""A variational autoencoder of the window, with a regression on its code."""

import torch
from torch import Tensor

from vsray.methods.sequence.network import Network, WindowModule, two_layers
from vsray.methods.training import Loss

_RECONSTRUCTION_WEIGHT = 0.1
_DIVERGENCE_WEIGHT = 1e-3


class Variational(WindowModule):
    """Head 1 carries the autoencoder's own cost."""

    def __init__(self, settings: Network) -> None:
        super().__init__(settings.shape)
        size = self.shape.window * self.shape.step
        hidden = settings.hidden
        code = hidden // 2
        self.encoder = two_layers(size, 2 * hidden, 2 * code)
        self.decoder = two_layers(code, 2 * hidden, size)
        self.head = two_layers(code + self.shape.context, hidden, self.shape.outputs)

    def forward(self, features: Tensor) -> Tensor:
        past, context = self.unpack(features)
        mean, log_variance = self.encoder(past.flatten(1)).chunk(2, 1)
        if not self.training:
            return self.head(torch.cat([mean, context], 1))[..., None]
        log_variance = log_variance - 4  # noise starts small, or it drowns the regression
        code = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        reconstruction = (self.decoder(code) - past.flatten(1)).square().mean(1)
        divergence = (mean**2 + log_variance.exp() - log_variance - 1).mean(1) / 2
        penalty = _RECONSTRUCTION_WEIGHT * reconstruction + _DIVERGENCE_WEIGHT * divergence
        estimate = self.head(torch.cat([code, context], 1))
        return torch.stack([estimate, penalty[:, None].expand_as(estimate)], 2)

    def cost(self, output: Tensor, wanted: Tensor, loss: Loss) -> Tensor:
        return super().cost(output, wanted, loss) + output[..., 1]


class VAERegressor(Network):
    def build(self) -> WindowModule:
        return Variational(self)
