"""The mutual-information kernel against scikit-learn's, on one core and the same bins.

python benchmarks/mutual_information.py DATA

DATA/madrid/traffic holds a year of Madrid's monthly traffic archives.
"""

import sys
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import mutual_info_score

from vsray.methods.density.information import mutual_information, quantile_codes

from madrid import traffic
from measure import scikit_learn_seconds_per_pair

codes = quantile_codes(traffic(Path(sys.argv[1])).dropna().to_numpy())
ours = mutual_information(codes, codes, corrected=False)  # compiles it too
theirs = [mutual_info_score(codes[:, 0], column) for column in codes.T]
print(f"{len(codes):,} steps; largest difference {np.abs(ours[0] - theirs).max():.1e} nats")
peer = scikit_learn_seconds_per_pair(codes)
for sensors in (codes.shape[1], 560):  # the network as it is, and repeated to fill a city's tile
    tile = np.ascontiguousarray(codes[:, np.arange(sensors) % codes.shape[1]])
    began = time.perf_counter()
    mutual_information(tile, tile)
    seconds = (time.perf_counter() - began) / sensors**2
    print(
        f"{sensors} x {sensors}: {seconds * 1e6:.1f} µs a pair against {peer * 1e6:.0f} µs, "
        f"{peer / seconds:.0f} times as fast"
    )
