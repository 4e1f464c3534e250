"""Several processes under `torchrun`. Each reads some snapshots and trains on some samples."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor, distributed

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.flow.samples import Samples
from fluent_rom.rom.evidence import Evidence


@dataclass(frozen=True)
class Cluster:
    """Rank 0 leads: its clock counts, and it alone finishes the model."""

    rank: int = 0
    size: int = 1

    def agreed(self, *numbers: float) -> list[float]:
        """The leader's numbers."""
        if self.size == 1:
            return list(numbers)
        message = torch.tensor(numbers, dtype=torch.float64)
        with self._in_touch():
            distributed.broadcast(message, 0)
        return message.tolist()

    def average(self, tensors: Sequence[Tensor]) -> None:
        """In place, and in one message."""
        if self.size > 1:
            flat = torch.cat([tensor.detach().flatten() for tensor in tensors]) / self.size
            with self._in_touch():
                distributed.all_reduce(flat)
            for tensor, part in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
                tensor.detach().copy_(part.view_as(tensor))

    def shard(self, chances: Tensor) -> Tensor:
        """This rank's items keep their chances, and the others get none."""
        own = torch.arange(len(chances), device=chances.device) % self.size == self.rank
        return chances * own if len(chances) >= self.size else chances

    def joined(self, own: Evidence, cells: int) -> Evidence:
        """The evidence of all ranks, each of which has read other times."""
        loose = (own.samples.place - cells) * self.size + self.rank + cells
        place = np.where(own.samples.place < cells, own.samples.place, loose)
        arrays = asdict(replace(own.samples, place=place))
        stored = [(zone, name) for zone, named in own.record.items() for name in named]
        arrays |= {repr(key): own.record[key[0]][key[1]] for key in stored} | {"times": own.times}
        parts = self._gathered(arrays)

        def whole(key: str) -> Array:
            return np.concatenate([part[key] for part in parts])

        order = whole("times").argsort()
        record: dict[str, dict[str, Array]] = {zone: {} for zone in own.record}
        for zone, name in stored:
            if all(repr((zone, name)) in part for part in parts):
                record[zone][name] = whole(repr((zone, name)))[order]
        samples = Samples(**{key: whole(key) for key in vars(own.samples)})
        scattered = bool(samples.place.max() >= cells)
        return Evidence(own.names, whole("times")[order], samples, record, scattered=scattered)

    def _gathered(self, arrays: dict[str, Array]) -> list[dict[str, Array]]:
        """As safetensors, since torch would pickle objects."""
        own = safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in arrays.items()})
        parts = []
        with self._in_touch():
            for rank in range(self.size):
                distributed.broadcast(length := torch.tensor(len(own)), rank)
                message = bytearray(own if rank == self.rank else int(length))
                distributed.broadcast(torch.frombuffer(message, dtype=torch.uint8), rank)
                parts.append(safetensors.numpy.load(bytes(message)))
        return parts

    @contextmanager
    def _in_touch(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError:
            raise InputError(
                f"Rank {self.rank} of {self.size} has lost the others. Run the same command with "
                "--resume to go on from the last checkpoint."
            ) from None


@contextmanager
def joining(wanted: bool) -> Iterator[Cluster]:
    """The ranks that `torchrun` started, if it did, with Gloo for the CPU and NCCL for CUDA."""
    if not (wanted and distributed.is_available() and distributed.is_torchelastic_launched()):
        yield Cluster()
        return
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
    try:
        yield Cluster(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
