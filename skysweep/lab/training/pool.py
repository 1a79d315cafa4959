"""Keeps a fast device fed: worker processes make samples, and each is used a few times."""

import queue
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Self

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

Maker = Callable[[np.random.Generator], Mapping[str, NDArray[np.generic]]]
Batch = dict[str, Tensor]

_MAX_USES = 12


class _Samples(IterableDataset[Mapping[str, NDArray[np.generic]]]):
    def __init__(self, make: Maker, seed: int) -> None:
        self._make, self._seed = make, seed

    def __iter__(self) -> Iterator[Mapping[str, NDArray[np.generic]]]:
        worker = get_worker_info()
        rng = np.random.default_rng([self._seed, worker.id if worker else 0])
        while True:
            yield self._make(rng)


class SamplePool:
    """The latest samples, held on the device. Use it as a context, so that its workers end."""

    def __init__(
        self, make: Maker, batch: int, workers: int, device: torch.device, seed: int, held: int = 32_768
    ) -> None:
        """With no `workers`, samples are made in this process and each is used once."""
        self._batch, self._device = batch, device
        self._capacity = max(4 * batch, held if device.type == "cuda" else 128)
        self._held: Batch = {}
        self._difficulty = torch.ones(self._capacity, device=device)
        self._made = self._used = 0
        self._fresh: queue.Queue[Batch | Exception] = queue.Queue(maxsize=2 * workers)
        self._closed = threading.Event()
        # OpenCV's threads do not survive a fork.
        cv2.setNumThreads(0)
        chunk = min(batch, 64) if workers else batch
        pinned = device.type == "cuda"
        loader = DataLoader(_Samples(make, seed), chunk, num_workers=workers, pin_memory=pinned)
        self._chunks: Iterator[Batch] = iter(loader)
        self._collector = threading.Thread(target=self._collect, daemon=True) if workers else None
        if self._collector:
            self._collector.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        while self._collector and self._collector.is_alive():
            while not self._fresh.empty():
                self._fresh.get()
            self._collector.join(0.05)
        del self._chunks

    def draw(self) -> Batch:
        """A batch, in which samples that were last rated difficult come up more often."""
        if not self._collector:
            fresh = {name: values.to(self._device) for name, values in next(self._chunks).items()}
            return fresh | {"slots": torch.arange(self._batch, device=self._device)}
        self._used += self._batch
        for _ in range(self._fresh.qsize()):
            self._store(self._fresh.get())
        while self._made < self._batch or self._made * _MAX_USES < self._used:
            self._store(self._fresh.get())
        # Taking the top of weight ÷ exponential noise is a weighted draw that never waits for the device.
        weights = self._difficulty[: min(self._made, self._capacity)]
        slots = (weights / torch.empty_like(weights).exponential_()).topk(self._batch).indices
        return {name: values[slots] for name, values in self._held.items()} | {"slots": slots}

    def rate(self, batch: Batch, losses: Tensor) -> None:
        """Note each sample's loss. The cap keeps a wrong label from taking over."""
        losses = losses.detach()
        self._difficulty[batch["slots"]] = (losses / losses.mean().clamp(min=1e-9)).clamp(0.5, 2)

    def _collect(self) -> None:
        try:
            while not self._closed.is_set():
                self._fresh.put(next(self._chunks))
        except Exception as error:
            self._fresh.put(error)

    def _store(self, chunk: Batch | Exception) -> None:
        if isinstance(chunk, Exception):
            raise chunk
        count = len(next(iter(chunk.values())))
        slots = torch.arange(self._made, self._made + count, device=self._device) % self._capacity
        for name, values in chunk.items():
            if name not in self._held:
                self._held[name] = values.new_empty((self._capacity, *values.shape[1:]), device=self._device)
            self._held[name][slots] = values.to(self._device, non_blocking=True)
        self._difficulty.index_fill_(0, slots, 2.0)
        self._made += count
