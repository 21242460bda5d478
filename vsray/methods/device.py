"""Where tensors live."""

import os


def gpu_granted() -> bool:
    """Tell whether the engine gave this task a GPU, without the cost of importing torch."""
    return os.environ.get("VSRAY_DEVICE") == "cuda"


def device() -> str:
    return "cuda" if gpu_granted() else "cpu"
