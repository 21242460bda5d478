"""Running a trained perceptron in numpy, so that predicting does not load torch."""

import numpy as np

from vsray.methods.estimators import State
from vsray.network import Array


def layers(state: State) -> list[Array]:
    """Return `layer0`, `layer1` and so on. Each is a weight matrix above a bias row."""
    depth = sum(name.startswith("layer") for name in state)
    return [state[f"layer{number}"] for number in range(depth)]


def forward(state: State, features: Array) -> Array:
    """Apply the `layers`, with ReLU between them."""
    for number, layer in enumerate(layers(state)):
        if number > 0:
            features = np.maximum(features, 0)
        features = features @ layer[:-1] + layer[-1]
    return features
