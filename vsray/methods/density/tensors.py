"""The pair kernels as matrix products, for a GPU. They agree with the compiled ones."""

import torch
from torch import Tensor

from vsray.methods.density.information import BINS
from vsray.methods.density.moments import Sums
from vsray.methods.device import device
from vsray.network import Array

_ROWS = 4096  # per product, which bounds the one-hot matrices
_SENSORS = 512  # per side, which bounds the joint tables


def mutual_information(left: Array, right: Array, corrected: bool = True) -> Array:
    """As `information.mutual_information`. Joint counts are a product of one-hot matrices."""
    lefts, rights = (
        torch.tensor(side, device=device()).split(_SENSORS, 1) for side in (left, right)
    )
    rows = [torch.hstack([_information(_joint(a, b), corrected) for b in rights]) for a in lefts]
    return torch.vstack(rows).float().cpu().numpy()


def _joint(left: Tensor, right: Tensor) -> Tensor:
    """Shape (left sensors, right sensors, BINS, BINS)."""
    bins = torch.arange(BINS, device=left.device)
    counts = torch.zeros(left.shape[1] * BINS, right.shape[1] * BINS, device=left.device)
    for codes in zip(left.split(_ROWS), right.split(_ROWS), strict=True):
        first, second = ((side[:, :, None] == bins).flatten(1).float() for side in codes)
        counts.addmm_(first.T, second)  # exact: float32 counts up to 2**24
    return counts.view(left.shape[1], BINS, right.shape[1], BINS).transpose(1, 2).double()


def _information(joint: Tensor, corrected: bool) -> Tensor:
    rows, columns, shared = joint.sum(3), joint.sum(2), joint.sum((2, 3))
    total = joint.xlogy(joint).sum((2, 3)) + shared.xlogy(shared)
    total -= rows.xlogy(rows).sum(2) + columns.xlogy(columns).sum(2)
    if corrected:
        total -= ((rows > 0).sum(2) - 1) * ((columns > 0).sum(2) - 1) / 2
    return total.clamp(min=0) / shared


def shared_sums(left: Array, right: Array) -> Sums:
    """As `moments.shared_sums`."""
    x, y = (torch.tensor(side, device=device()).double() for side in (left, right))
    here, there = (~x.isnan()).double(), (~y.isnan()).double()
    x, y = x.nan_to_num(), y.nan_to_num()
    factors = ((here, there), (x, there), (here, y), (x**2, there), (here, y**2), (x, y))
    return Sums(*((first.T @ second).cpu().numpy() for first, second in factors))
