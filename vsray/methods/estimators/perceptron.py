"""Running a trained perceptron in numpy, so that predicting does not load torch."""

import numpy as np

from vsray.methods.estimators import State
from vsray.network import Array


def forward(state: State, features: Array) -> Array:
    """Apply `layer0`, `layer1`... with ReLU between. Each is a weight matrix above a bias row."""
    depth = sum(name.startswith("layer") for name in state)
    for number in range(depth):
        layer = state[f"layer{number}"]
        if number > 0:
            features = np.maximum(features, 0)
        features = features @ layer[:-1] + layer[-1]
    return features
