"""The pair kernels as matrix products, for a GPU. They agree with the compiled ones."""

import torch
from torch import Tensor

from vsray.methods.density.information import BINS
from vsray.methods.density.moments import Sums
from vsray.methods.device import device
from vsray.network import Array

_ROWS = 2048  # per product: half precision holds every whole number up to this one exactly
_SENSORS = 512  # per side, which bounds the joint tables


def mutual_information(left: Array, right: Array, corrected: bool = True) -> Array:
    """Compute `information.mutual_information`, by products of one-hot matrices."""
    lefts, rights = (
        torch.tensor(side, device=device()).split(_SENSORS, 1) for side in (left, right)
    )
    rows = [torch.hstack([_information(_joint(a, b), corrected) for b in rights]) for a in lefts]
    return torch.vstack(rows).float().cpu().numpy()


def _joint(left: Tensor, right: Tensor) -> Tensor:
    """Count the pairs of codes, shape (left sensors, right sensors, BINS, BINS)."""
    bins = torch.arange(BINS, device=left.device)
    counts = torch.zeros(left.shape[1] * BINS, right.shape[1] * BINS, device=left.device)
    for codes in zip(left.split(_ROWS), right.split(_ROWS), strict=True):
        first, second = ((side[:, :, None] == bins).flatten(1).half() for side in codes)
        counts += first.T @ second  # exact: float32 counts up to 2**24
    return counts.view(left.shape[1], BINS, right.shape[1], BINS).transpose(1, 2).double()


def _information(joint: Tensor, corrected: bool) -> Tensor:
    rows = joint.sum(3)
    columns = joint.sum(2)
    shared = rows.sum(2)
    total = joint.xlogy(joint).sum((2, 3)) + shared.xlogy(shared)
    total -= rows.xlogy(rows).sum(2) + columns.xlogy(columns).sum(2)
    if corrected:
        total -= ((rows > 0).sum(2) - 1) * ((columns > 0).sum(2) - 1) / 2
    return total.clamp(min=0) / shared


def shared_sums(left: Array, right: Array) -> Sums:
    """Compute `moments.shared_sums`."""
    sides = [torch.tensor(side, device=device()).double() for side in (left, right)]
    has_x, has_y = ((~side.isnan()).double() for side in sides)
    x, y = (side.nan_to_num() for side in sides)
    factors = ((has_x, has_y), (x, has_y), (has_x, y), (x**2, has_y), (has_x, y**2), (x, y))
    return Sums(*((first.T @ second).cpu().numpy() for first, second in factors))
