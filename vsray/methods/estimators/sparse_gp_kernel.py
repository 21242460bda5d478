"""Learning a sparse GP's kernel with GPyTorch. Predicting needs neither it nor torch."""

import warnings

import gpytorch
import numpy as np
import torch
from gpytorch import kernels

from vsray.network import Array


class _Process(gpytorch.models.ExactGP):
    def __init__(self, features: torch.Tensor, target: torch.Tensor, inducing: int) -> None:
        noise = gpytorch.likelihoods.GaussianLikelihood()
        super().__init__(features, target, noise)
        self.scaled = kernels.ScaleKernel(kernels.RBFKernel(ard_num_dims=features.shape[1]))
        self.sparse = kernels.InducingPointKernel(self.scaled, features[:inducing].clone(), noise)

    def forward(self, features: torch.Tensor) -> gpytorch.distributions.MultivariateNormal:
        mean = features.new_zeros(len(features))
        return gpytorch.distributions.MultivariateNormal(mean, self.sparse(features))


def learn_kernel(
    features: Array, target: Array, inducing: int, steps: int
) -> tuple[Array, Array, float]:
    """Return the inducing points, each feature's length scale, and the ratio of noise to signal.

    They maximise Titsias' bound on the marginal likelihood. The rows must be shuffled.
    """
    if len(features) < 2:
        return np.zeros((1, features.shape[1])), np.ones(features.shape[1]), 1.0
    inputs = torch.tensor(features).double()
    wanted = torch.tensor(target - target.mean()).double()
    process = _Process(inputs, wanted, inducing).double()
    process.scaled.base_kernel.lengthscale = 2 * np.sqrt(features.shape[1])
    process.scaled.outputscale = 3.0
    process.likelihood.noise = 0.05
    bound = gpytorch.mlls.ExactMarginalLogLikelihood(process.likelihood, process)
    optimiser = torch.optim.Adam(process.parameters(), lr=0.15)
    with warnings.catch_warnings(action="ignore"):  # of the jitter that repeated rows need
        for _ in range(steps):
            optimiser.zero_grad()
            (-bound(process(inputs), wanted)).backward()
            optimiser.step()
    points = process.sparse.inducing_points
    length = process.scaled.base_kernel.lengthscale[0]
    noise = process.likelihood.noise / process.scaled.outputscale
    return points.detach().numpy(), length.detach().numpy(), noise.item()
