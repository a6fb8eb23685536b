from itertools import pairwise

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel, AutoTokenizer, BertConfig, BertModel

from ade_core.device import Device, pick_device
from ade_core.encoder.grid import Grid
from ade_core.encoder.packed import attend, attend_padded
from ade_core.network import Network
from ade_core.posts import Post
from ade_core.settings import Layers
from ade_core.windows import Reader, Reading, tidy, window_starts

ALL = Layers(bare=0, shared=0, total=4)


@pytest.mark.parametrize("family", ["xlm-roberta", "bert"])
def test_packed_windows_match_transformers(family, encoder, quick, tmp_path):
    if family == "bert":
        config = BertConfig(vocab_size=30, hidden_size=24, num_hidden_layers=4)
        BertModel(config).save_pretrained(encoder := tmp_path)
    windows = ((0, 5, 6, 2), (0, 7, 8, 2), (0, 9, 10, 11, 12, 2))
    network = Network(encoder, quick().model, ALL, [], pick_device("cpu", exact=True))
    reference = AutoModel.from_pretrained(encoder)
    expected = torch.cat([reference(torch.tensor([w])).last_hidden_state[0] for w in windows])
    torch.testing.assert_close(network.trunk([Reading(windows, "en", False)], 4), expected)


def test_an_unseen_language_takes_the_unk_row(encoder, quick):
    network = Network(
        encoder, quick("paper").model, ALL, ["de", "en"], Device("cpu", torch.float32)
    )
    readings = [Reading(((0, 5, 2),), language, False) for language in ("de", "en", "fa", "ko")]
    de, en, fa, ko = network(readings, network.trunk(readings, 0), 0)[0].tolist()
    assert len({round(odds, 4) for odds in (de, en, fa)}) == 3
    assert fa == pytest.approx(ko, abs=1e-6)


def test_the_paper_recipe_puts_metadata_first_and_cuts(encoder, quick):
    post = Post("rash " * 100, "de", metadata={"type": "forum"})
    [reading] = Reader(encoder, quick("paper").model).read([post])
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    prefix = tokenizer.encode("[LANG_de] [TYPE_forum] [ORIGIN_unk] rash")
    assert list(reading.windows[0][1 : len(prefix) + 1]) == prefix
    assert (len(reading.windows), reading.tokens, reading.cut) == (1, 48, True)


@given(st.integers(0, 5000), st.integers(8, 300), st.integers(0, 4))
def test_windows_cover_every_token_and_overlap(tokens, room, overlap):
    starts = window_starts(tokens, room, overlap)
    assert (starts[0], starts[-1]) == (0, max(0, tokens - room))
    assert all(0 < b - a <= room - overlap for a, b in pairwise(starts))


def test_tidying():
    assert tidy("@a @b_c sick &amp; tired https://t.co/x\n") == "@user sick & tired"
    assert tidy("THIS PILL MADE ME SICK") == "this pill made me sick"
    assert tidy("SSRIを飲んでからずっと眠い") == "SSRIを飲んでからずっと眠い"


@given(st.lists(st.integers(1, 9), min_size=1, max_size=6))
def test_a_grid_gives_what_each_run_alone_would(lengths):
    packed = torch.randn(sum(lengths), 3, generator=torch.Generator().manual_seed(0))
    grid, runs = Grid(lengths, packed.device), packed.split(lengths)
    spread = grid.spread(packed)
    assert torch.equal(grid.pack(spread), packed)
    assert torch.equal(spread.amax(1), torch.stack([run.amax(0) for run in runs]))
    assert torch.equal(packed[grid.highest(packed[:, 0]), 0], spread.amax(1)[:, 0])
    torch.testing.assert_close(grid.mean(spread), torch.stack([run.mean(0) for run in runs]))


def test_the_attention_for_a_gpu_matches_the_processors(encoder):
    attention = AutoModel.from_pretrained(encoder).encoder.layer[0].attention.self
    states, lengths = torch.randn(19, 32), [4, 4, 9, 2]
    padded = attend_padded(attention, states, Grid(lengths, states.device))
    torch.testing.assert_close(padded, attend(attention, states, lengths))
