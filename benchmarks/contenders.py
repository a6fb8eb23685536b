"""The usual ways to run one fold of xlm-roberta-large, for the speed benchmark.

Each runs all 24 layers, as the paper does. The lowest hold our first fold, and its head reads their
output, so that each way's answers can be compared with that fold's exact ones.
"""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram, export
from transformers import AutoModel, AutoTokenizer

from ade_core.bundle import Bundle
from ade_core.device import pick_device
from ade_core.encoder.backbone import merged
from ade_core.hub import fetch_backbone
from ade_core.metrics import Array
from ade_core.network import Network
from ade_core.windows import batches, tidy
from benchmarks.timing import seconds

LONGEST = 256
type Inputs = dict[str, Tensor]
type Run = Callable[[Inputs], Any]


class StockFold(nn.Module):
    @torch.no_grad()
    def __init__(self, bundle: Bundle) -> None:
        super().__init__()
        manifest = bundle.manifest
        backbone, device = fetch_backbone(manifest.model.backbone), pick_device("cpu", exact=True)
        network = Network(backbone, manifest.model, manifest.layers, manifest.languages, device)
        network.put(network.load([bundle.weights[file] for file in manifest.weight_files])[0])
        self.model, self.head = AutoModel.from_pretrained(backbone), network.head.output
        self.tokenizer, self._depth = (
            AutoTokenizer.from_pretrained(backbone),
            manifest.layers.total,
        )
        for index, layer in enumerate(map(merged, network.encoder.layers)):
            self.model.encoder.layer[index].load_state_dict(layer.state_dict())
        self.eval()

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, Tensor]:
        output = self.model(input_ids, attention_mask, output_hidden_states=True)
        states, mask = output.hidden_states[self._depth], attention_mask[..., None]
        logits = self.head((states * mask).sum(1) / mask.sum(1)).float()
        return logits[:, 1] - logits[:, 0], output.pooler_output.float()

    def encode(self, texts: Sequence[str]) -> Inputs:
        options = {"truncation": True, "max_length": LONGEST, "padding": True}
        return dict(self.tokenizer(list(map(tidy, texts)), return_tensors="pt", **options))

    def lengths(self, texts: Sequence[str]) -> Array:
        return self.encode(texts)["attention_mask"].sum(1).numpy()

    def published_rate(self, run: Run, texts: Sequence[str]) -> float:
        """Posts a second for five such folds, in batches of 8 in file order."""
        parts = batched(texts, 8, strict=False)
        return len(texts) / (5 * seconds(lambda: [run(self.encode(part)) for part in parts]))

    def by_length(self, run: Run, texts: Sequence[str]) -> Array:
        odds = np.zeros(len(texts))
        for batch in batches(self.lengths(texts).tolist(), 1024):
            odds[batch] = run(self.encode([texts[index] for index in batch]))[0]
        return odds


def _openvino(program: ExportedProgram, sample: Sequence[Inputs]) -> Iterator[tuple[str, Run]]:
    os.environ["CI"] = os.environ["NNCF_CI"] = "true"  # OpenVINO and NNCF then send no usage data
    import nncf
    import openvino

    converted = openvino.convert_model(program)
    compiled = openvino.compile_model(converted, "CPU")
    yield f"OpenVINO, {compiled.get_property('INFERENCE_PRECISION_HINT').get_type_name()}", compiled
    del compiled
    kind = nncf.ModelType.TRANSFORMER
    smoothed = nncf.quantize(
        converted, nncf.Dataset(sample), model_type=kind, subset_size=len(sample)
    )
    yield "OpenVINO, int8 with SmoothQuant", openvino.compile_model(smoothed, "CPU")


def _onnx_runtime(program: ExportedProgram) -> Iterator[tuple[str, Run]]:
    from onnxruntime import InferenceSession
    from onnxruntime.quantization import quantize_dynamic

    with tempfile.TemporaryDirectory() as folder:
        plain, small = Path(folder, "plain.onnx"), Path(folder, "int8.onnx")
        torch.onnx.export(program, (), plain, verbose=False)
        quantize_dynamic(plain, small, op_types_to_quantize=["MatMul"], per_channel=True)
        session = InferenceSession(small)
    yield (
        "ONNX Runtime, dynamic int8",
        lambda given: session.run(None, {name: value.numpy() for name, value in given.items()}),
    )


def ways(fold: StockFold, sample: Sequence[str]) -> Iterator[tuple[str, Run]]:
    """`sample` holds posts to fit int8 to. The fold is left in bfloat16, where there is that."""
    inputs = fold.encode(sample[:2])
    shapes = dict.fromkeys(inputs, (Dim.DYNAMIC, Dim.DYNAMIC))
    program = export(fold, (), inputs, dynamic_shapes=shapes)
    yield from _openvino(program, [fold.encode([text]) for text in sample])
    yield from _onnx_runtime(program)
    fold.to(precision := pick_device("cpu").precision)
    yield f"torch, {str(precision).removeprefix('torch.')}", lambda inputs: fold(**inputs)
