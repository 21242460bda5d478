"""Mutual information between quantile codes, in nats (Eq. 15 of the information-density paper)."""

import numba
import numpy as np

from vsray.methods.gaussian import mirrored
from vsray.network import Array, gaps

BINS = 15
GAP = BINS
"""The code of a missing reading. With it, a code fits in four bits."""
_WIDTH = 192  # sensors counted at once; their counters stay in the first-level cache


def bins_for(readings: int) -> int:
    """Return as many bins, up to `BINS`, as leave five readings in each cell of a joint table."""
    return int(np.clip(np.sqrt(readings / 5), 2, BINS))


def quantile_codes(values: Array, bins: int = BINS) -> Array:
    """Return each reading's quantile bin in its column, or `GAP`, as uint8. Ties share a bin."""
    edges = gaps.quantiles(values, np.arange(1, bins) / bins).astype(values.dtype)
    codes = np.zeros(values.shape, np.uint8)
    for edge in edges:
        codes += values > edge
    codes[np.isnan(values)] = GAP
    return codes


def mutual_information(left: Array, right: Array, corrected: bool = True) -> Array:
    """Return that of every column of `left` with every column of `right`, on their shared rows.

    Both are codes of shape (steps, sensors). If `corrected`, the bias of a small sample is taken
    off (Miller, 1955). A pair that shares no row gets NaN.
    """
    counts = np.arange(len(left) + 1.0)
    n_log_n = counts * np.log(np.maximum(counts, 1))
    rows, starts = _rows_by_code(np.ascontiguousarray(left.T))
    result = np.empty((left.shape[1], right.shape[1]), np.float32)
    is_symmetric = np.array_equal(left, right)
    for columns in np.array_split(np.arange(right.shape[1]), -(-right.shape[1] // _WIDTH) or 1):
        # A last row of gaps pads each code's rows, and spare columns fill the last vector.
        shifts = np.full((len(right) + 1, -(-len(columns) // 16) * 16), 4 * GAP, np.uint8)
        shifts[:-1, : len(columns)] = 4 * right[:, columns]
        needed = columns.max(initial=-1) + 1 if is_symmetric else len(rows)
        tile = _information(rows[:needed], starts, shifts, n_log_n, corrected)
        result[:needed, columns] = tile[:, : len(columns)]
    return mirrored(result) if is_symmetric else result


@numba.njit(cache=True)
def _rows_by_code(codes: Array) -> tuple[Array, Array]:
    """Group each sensor's rows by code, and pad every group to a multiple of 15 rows."""
    sensors, steps = codes.shape
    rows = np.full((sensors, steps + 15 * BINS), steps, np.uint32)
    starts = np.zeros((sensors, BINS + 1), np.int64)
    for sensor in range(sensors):
        counts = np.zeros(BINS + 1, np.int64)
        for code in codes[sensor]:
            counts[code] += 1
        for code in range(BINS):
            starts[sensor, code + 1] = starts[sensor, code] + (counts[code] + 14) // 15 * 15
        cursor = starts[sensor].copy()
        for step, code in enumerate(codes[sensor]):
            if code != GAP:
                rows[sensor, cursor[code]] = step
                cursor[code] += 1
    return rows, starts


@numba.njit(cache=True)
def _count_codes(rows: Array, shifts: Array, counts: Array) -> None:
    """Count into `counts`, shape (16, sensors), how often each sensor has each code in `rows`.

    Scattered increments cannot be vectorised, but this can: a uint64 holds sixteen 4-bit counters,
    and adding `1 << 4 * code` bumps one. They spill into bytes every 15 rows, and the bytes into
    `counts` every 255.
    """
    width = shifts.shape[1]
    one = np.uint64(1)
    low = np.uint64(0x0F0F0F0F0F0F0F0F)
    nibbles, even, odd = np.zeros((3, width), np.uint64)
    for code in range(16):
        for j in range(width):
            counts[code, j] = 0
    for stretch in range(0, len(rows), 255):
        for run in range(stretch, min(stretch + 255, len(rows)), 15):
            for k in range(run, run + 15, 5):
                a, b, c, d, e = rows[k : k + 5]
                for j in range(width):
                    nibbles[j] += (
                        (one << np.uint64(shifts[a, j]))
                        + (one << np.uint64(shifts[b, j]))
                        + (one << np.uint64(shifts[c, j]))
                        + (one << np.uint64(shifts[d, j]))
                        + (one << np.uint64(shifts[e, j]))
                    )
            for j in range(width):
                even[j] += nibbles[j] & low
                odd[j] += (nibbles[j] >> np.uint64(4)) & low
                nibbles[j] = 0
        for byte in range(8):
            shift = np.uint64(8 * byte)
            for j in range(width):
                counts[2 * byte, j] += np.uint8(even[j] >> shift)
                counts[2 * byte + 1, j] += np.uint8(odd[j] >> shift)
        for j in range(width):
            even[j] = odd[j] = 0


@numba.njit(cache=True)
def _information(
    rows: Array, starts: Array, shifts: Array, n_log_n: Array, corrected: bool
) -> Array:
    width = shifts.shape[1]
    result = np.full((len(rows), width), np.nan, np.float32)
    joint = np.empty((BINS, 16, width), np.uint32)
    for sensor in range(len(rows)):
        for code in range(BINS):
            coded = rows[sensor, starts[sensor, code] : starts[sensor, code + 1]]
            _count_codes(coded, shifts, joint[code])
        for j in range(width):
            # n I = sum of c log c over the cells, less the same over both margins, plus n log n.
            total = 0.0
            shared = rows_used = columns_used = 0
            for a in range(BINS):
                in_row = in_column = 0
                for b in range(BINS):
                    total += n_log_n[joint[a, b, j]]
                    in_row += joint[a, b, j]
                    in_column += joint[b, a, j]
                total -= n_log_n[in_row] + n_log_n[in_column]
                shared += in_row
                rows_used += in_row > 0
                columns_used += in_column > 0
            if shared:
                bias = (rows_used - 1) * (columns_used - 1) / 2 if corrected else 0.0
                result[sensor, j] = max(total + n_log_n[shared] - bias, 0.0) / shared
    return result
