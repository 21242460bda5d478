"""What a study works with: its datasets, its claim on the store and a record of its timings."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from vsray.store.datasets import Dataset
from vsray.store.root import Store, Work


@dataclass
class Context:
    name: str
    fingerprint: str
    store: Store
    dataset: Dataset
    work: Work
    others: list[Dataset]
    """Those of the spec's `other_datasets`."""
    seconds: dict[str, float] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    """Of work done and work saved. They join the run's summary."""

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        began = time.monotonic()
        yield
        self.seconds[name] = round(self.seconds.get(name, 0) + time.monotonic() - began, 2)
