"""A variational autoencoder of the window, with a regression on its code."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from vsray.methods.sequence.network import Network, Reader

_RECONSTRUCTION, _DIVERGENCE = 0.1, 1e-3  # their weights beside the regression's cost


class Variational(Reader):
    """Head 1 carries the autoencoder's own cost."""

    def __init__(self, settings: Network) -> None:
        super().__init__(settings.shape)
        size, hidden, code = (
            self.shape.window * self.shape.step,
            settings.hidden,
            settings.hidden // 2,
        )

        def dense(before: int, between: int, after: int) -> nn.Sequential:
            return nn.Sequential(nn.Linear(before, between), nn.ReLU(), nn.Linear(between, after))

        self.encoder, self.decoder = (
            dense(size, 2 * hidden, 2 * code),
            dense(code, 2 * hidden, size),
        )
        self.head = dense(code + self.shape.context, hidden, self.shape.outputs)

    def forward(self, features: Tensor) -> Tensor:
        past, context = self.parts(features)
        mean, log_variance = self.encoder(past.flatten(1)).chunk(2, 1)
        if not self.training:
            return self.head(torch.cat([mean, context], 1))[..., None]
        log_variance = log_variance - 4  # noise starts small, or it drowns the regression
        code = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        own = _RECONSTRUCTION * (self.decoder(code) - past.flatten(1)).square().mean(1)
        own += _DIVERGENCE * (mean**2 + log_variance.exp() - log_variance - 1).mean(1) / 2
        estimate = self.head(torch.cat([code, context], 1))
        return torch.stack([estimate, own[:, None].expand_as(estimate)], 2)

    def cost(self, output: Tensor, wanted: Tensor, loss: Callable[[Tensor], Tensor]) -> Tensor:
        return super().cost(output, wanted, loss) + output[..., 1]


class VAERegressor(Network):
    def build(self) -> Reader:
        return Variational(self)
