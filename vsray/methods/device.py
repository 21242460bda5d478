"""Where tensors live."""

import os


def gpu_granted() -> bool:
    """Whether the engine gave this task a GPU. Asking torch would cost a CPU task its import."""
    return os.environ.get("VSRAY_DEVICE") == "cuda"


def device() -> str:
    return "cuda" if gpu_granted() else "cpu"
