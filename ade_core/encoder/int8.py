"""Linear layers in 8-bit integers, for x86 processors.

These backbones have a few channels a hundred times the size of the rest, which plain int8 cannot
hold. So each channel is centred, its size is shared out with its weights (SmoothQuant), and each
token gets a scale of its own, which also keeps a post's score apart from its batch.
"""

import torch
from torch import Tensor, nn

_SMOOTHING, _LOPSIDED_ZERO = 0.6, 40


class Int8Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor, sample: Tensor, *, lopsided: bool) -> None:
        """`sample` holds typical inputs, a token in each row.

        `lopsided` inputs, as GELU's are, reach far above zero and hardly below.
        """
        super().__init__()
        self._zero = _LOPSIDED_ZERO if lopsided else 128
        self._dtype, sample, weight = weight.dtype, sample.float(), weight.float()
        centre = sample.mean(0) * (not lopsided)
        spread = (sample - centre).abs().amax(0)
        # A channel that the sample left quiet may not be so in other posts.
        spread = spread.clamp_min(spread.median()).clamp_min(1e-4)
        size = spread**_SMOOTHING / weight.abs().amax(0).clamp_min(1e-4) ** (1 - _SMOOTHING)
        self._gain, self._shift = (1 / size).to(self._dtype), (-centre / size).to(self._dtype)
        weight = weight / self._gain.float()
        self._bias = (bias.float() - weight @ self._shift.float()).to(self._dtype)
        # Without VNNI, pairs of products are summed in 16 bits, which full-sized weights overflow.
        found = torch.cpu.get_capabilities()
        most = 127 if found.get("avx512_vnni") or found.get("avx_vnni") else 63
        self._scales = weight.abs().amax(1).clamp_min(1e-8) / most
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        whole = weight.div_(self._scales[:, None]).round_().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(whole, [1024, weight.shape[1]])

    def forward(self, states: Tensor) -> Tensor:
        states = torch.addcmul(self._shift, states.to(self._dtype), self._gain)
        # A step short of each end, so that rounding in bfloat16 cannot overflow.
        above = states.amax(1, keepdim=True) / (252 - self._zero)
        below = states.amin(1, keepdim=True) / (2 - self._zero)
        scale = torch.maximum(above, below).clamp_min_(1e-8)
        whole = states.div_(scale).round_().add_(self._zero).to(torch.uint8)
        product = torch.ops.onednn.qlinear_pointwise(
            *(whole, 1.0, self._zero, self._packed, self._scales, self._zeros, None),
            *(1.0, 0, self._dtype, "none", [], ""),
        )
        return torch.addcmul(self._bias, product, scale, out=product)
