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


class _Product:
    def __init__(self, weight: Tensor, dtype: torch.dtype) -> None:
        # Without VNNI, pairs of products are summed in 16 bits, which full-sized weights overflow.
        found = torch.cpu.get_capabilities()
        most = 127 if found.get("avx512_vnni") or found.get("avx_vnni") else 63
        self._dtype, self._scales = dtype, weight.abs().amax(1).clamp_min(1e-8) / most
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        whole = weight.div_(self._scales[:, None]).round_().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(whole, [1024, weight.shape[1]])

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

    def __init__(self, weight: Tensor, bias: Tensor, sample: Tensor, *, gelu: bool = False) -> None:
        """`sample` holds typical inputs, a token in each row."""
        super().__init__()
        self._gelu, dtype, sample, weight = gelu, weight.dtype, sample.float(), weight.float()
        centre = sample.mean(0)
        sizes, reach = _sizes((sample - centre).abs().amax(0), weight)
        gain = 127 / (sizes * reach * _HEADROOM)
        self._gain, self._shift = gain.to(dtype), (128 - centre * gain).to(dtype)
        weight = weight / self._gain.float()
        self._bias = bias.float() - weight @ (self._shift.float() - 128)
        self._product = _Product(weight, dtype)

    def forward(self, states: Tensor) -> Tensor:
        states = torch.addcmul(self._shift, states.to(self._gain.dtype), self._gain)
        whole = states.round_().clamp_(0, 255).to(torch.uint8)
        return self._product(whole, 128, self._bias, self._gelu)


class SpikyLinear(nn.Module):
    """For GELU's outputs, which reach far above zero in a few tokens: each gets its own scale.

    It overwrites its input.
    """

    def __init__(self, weight: Tensor, bias: Tensor, sample: Tensor) -> None:
        super().__init__()
        dtype, weight = weight.dtype, weight.float()
        sizes, _ = _sizes(sample.float().abs().amax(0), weight)
        self._gain, self._bias = (1 / sizes).to(dtype), bias.to(dtype)
        self._product = _Product(weight / self._gain.float(), dtype)

    def forward(self, states: Tensor) -> Tensor:
        states = states.mul_(self._gain)
        # A step short of each end, so that rounding in bfloat16 cannot overflow.
        above = states.amax(1, keepdim=True) / (252 - _GELU_ZERO)
        below = states.amin(1, keepdim=True) / (2 - _GELU_ZERO)
        scale = torch.maximum(above, below).clamp_min_(1e-8)
        whole = states.div_(scale).round_().add_(_GELU_ZERO).to(torch.uint8)
        product = self._product(whole, _GELU_ZERO, None)
        return torch.addcmul(self._bias, product, scale, out=product)
