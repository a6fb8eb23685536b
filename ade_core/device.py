"""Choosing the processor and the precision to run in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ade_core.errors import UserError


@dataclass(frozen=True)
class Device:
    kind: str
    precision: torch.dtype
    int8: bool = False  # scoring may use it; training never does

    @property
    def weights(self) -> torch.dtype:
        """A CPU gains a third by storing frozen weights in the precision that it computes in."""
        return self.precision if self.kind == "cpu" else torch.float32

    @property
    def batch_tokens(self) -> int:
        return 16384 if self.kind == "cuda" else 1024

    def autocast(self) -> torch.autocast:
        if self.precision == torch.float32:
            return torch.autocast("cpu", enabled=False)
        return torch.autocast(self.kind, self.precision)

    def __str__(self) -> str:
        return f"{self.kind} ({str(self.precision).removeprefix('torch.')})"


def pick_device(kind: str | None = None, *, exact: bool = False, fp16: bool = False) -> Device:
    """The best device at hand, or the one named. `exact` keeps to float32."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    usable = [name for name in present if present[name]]
    kind = kind or usable[0]
    if kind not in usable:
        raise UserError(f"There is no device '{kind}' here; choose {' or '.join(usable)}.")
    if exact or kind == "mps":
        return Device(kind, torch.float32)
    if kind == "cuda":
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return Device(kind, torch.bfloat16 if has_bf16 and not fp16 else torch.float16)
    found = torch.cpu.get_capabilities()
    precision = torch.bfloat16 if found.get("avx512_bf16") else torch.float32
    return Device(
        kind, precision, int8=bool(found.get("avx2")) and torch.backends.mkldnn.is_available()
    )


def halving[Item](run: Callable[[Sequence[Item]], Tensor], batch: Sequence[Item]) -> Tensor:
    """Run a batch; if the GPU's memory is too small for it, run each half."""
    try:
        return run(batch)
    except torch.OutOfMemoryError as error:
        if len(batch) == 1:
            raise UserError(
                "The GPU has too little memory for a post; use --device cpu."
            ) from error
    middle = len(batch) // 2
    return torch.cat([halving(run, batch[:middle]), halving(run, batch[middle:])])
