"""Linear layers in 8-bit integers, for x86 processors.

These backbones have a few channels a hundred times the size of the rest, which plain int8 cannot
hold. So each channel's size is shared out with its weights (SmoothQuant). No scale depends on the
other tokens, which keeps a post's score apart from its batch.
"""

import torch
from torch import Tensor, nn

_SMOOTHING = 0.6
_HEADROOM = 1.3  # for inputs beyond the sample's
_GELU_ZERO = 40


def _sizes(spread: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """What each input channel is divided by, and how far it may then reach."""
    # A channel that the sample left quiet may not be so in other posts.
    spread = spread.clamp_min(spread.median()).clamp_min(1e-4)
    sizes = spread**_SMOOTHING / weight.abs().amax(0).clamp_min(1e-4) ** (1 - _SMOOTHING)
    return sizes, (spread / sizes).max()


def largest_weight() -> int:
    """Without VNNI, pairs of products are summed in 16 bits, which full-sized weights overflow."""
    found = torch.cpu.get_capabilities()
    return 127 if found.get("avx512_vnni") or found.get("avx_vnni") else 63


def _rounded(weight: Tensor) -> dict[str, Tensor]:
    scales = weight.abs().amax(1).clamp_min(1e-8) / largest_weight()
    return {"whole": weight.div_(scales[:, None]).round_().to(torch.int8), "scales": scales}


class _Product:
    def __init__(self, whole: Tensor, scales: Tensor, dtype: torch.dtype) -> None:
        self._dtype, self._scales = dtype, scales
        self._zeros = torch.zeros(len(whole), dtype=torch.long)
        self._packed = torch.ops.onednn.qlinear_prepack(whole, [1024, whole.shape[1]])

    def __call__(self, whole: Tensor, zero: int, bias: Tensor | None, gelu: bool = False) -> Tensor:
        then: tuple[object, ...] = ("gelu", [], "none") if gelu else ("none", [], "")
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            whole,
            1.0,
            zero,
            self._packed,
            self._scales,
            self._zeros,
            bias,
            1.0,
            0,
            self._dtype,
            *then,
        )
        return product


class SteadyLinear(nn.Module):
    """For normalised inputs, which one scale fits, so the kernel can add the bias and GELU."""

    @staticmethod
    def fit(weight: Tensor, bias: Tensor, sample: Tensor) -> dict[str, Tensor]:
        """`sample` holds typical inputs, a token in each row, in their usual precision."""
        dtype, sample = sample.dtype, sample.float()
        centre = sample.mean(0)
        sizes, reach = _sizes((sample - centre).abs().amax(0), weight)
        gain = 127 / (sizes * reach * _HEADROOM)
        gain, shift = gain.to(dtype).float(), (128 - centre * gain).to(dtype).float()
        weight = weight / gain
        bias = bias - weight @ (shift - 128)
        return {"gain": gain, "shift": shift, "bias": bias, **_rounded(weight)}

    def __init__(
        self, fitted: dict[str, Tensor], dtype: torch.dtype, *, gelu: bool = False
    ) -> None:
        super().__init__()
        self._gain, self._shift = fitted["gain"].to(dtype), fitted["shift"].to(dtype)
        self._bias, self._gelu = fitted["bias"], gelu
        self._product = _Product(fitted["whole"], fitted["scales"], dtype)

    def forward(self, states: Tensor) -> Tensor:
        states = torch.addcmul(self._shift, states.to(self._gain.dtype), self._gain)
        whole = states.round_().clamp_(0, 255).to(torch.uint8)
        return self._product(whole, 128, self._bias, self._gelu)


class SpikyLinear(nn.Module):
    """For GELU's outputs, which reach far above zero in a few tokens: each gets its own scale.

    It overwrites its input.
    """

    @staticmethod
    def fit(weight: Tensor, bias: Tensor, sample: Tensor) -> dict[str, Tensor]:
        sizes, _ = _sizes(sample.float().abs().amax(0), weight)
        gain = (1 / sizes).to(sample.dtype).float()
        return {"gain": gain, "bias": bias, **_rounded(weight / gain)}

    def __init__(self, fitted: dict[str, Tensor], dtype: torch.dtype) -> None:
        super().__init__()
        self._gain, self._bias = fitted["gain"].to(dtype), fitted["bias"].to(dtype)
        self._product = _Product(fitted["whole"], fitted["scales"], dtype)

    def forward(self, states: Tensor) -> Tensor:
        states = states.mul_(self._gain)
        # A step short of each end, so that rounding in bfloat16 cannot overflow.
        above = states.amax(1, keepdim=True) / (252 - _GELU_ZERO)
        below = states.amin(1, keepdim=True) / (2 - _GELU_ZERO)
        scale = torch.maximum(above, below).clamp_min_(1e-8)
        whole = states.div_(scale).round_().add_(_GELU_ZERO).to(torch.uint8)
        product = self._product(whole, _GELU_ZERO, None)
        return torch.addcmul(self._bias, product, scale, out=product)
