import os
import random
from unittest.mock import Mock

import torch

from ade_core.cache import cached, stamp

TENSORS = {"whole": torch.arange(50, dtype=torch.int8), "scales": torch.linspace(0, 1, 9)}


def same(found):
    return found.keys() == TENSORS.keys() and all(found[n].equal(TENSORS[n]) for n in found)


def test_each_origin_is_derived_once(home):
    derive = Mock(return_value=TENSORS)
    assert all(same(cached(origin, derive)) for origin in "abab")
    assert derive.call_count == 2


def test_damage_is_never_passed_on(home):
    cached("a", lambda: TENSORS)
    [file], rng = (home / "cache").iterdir(), random.Random(0)
    whole = file.read_bytes()
    for place in range(0, len(whole), 3):
        changed = bytes([whole[place] ^ rng.randrange(1, 256)])
        file.write_bytes(whole[:place] + rng.choice([b"", changed + whole[place + 1 :]]))
        assert same(cached("a", lambda: TENSORS))
        assert same(cached("a", dict))


def test_only_the_last_used_are_kept(home):
    (draft := home / "cache" / ".ade-killed").mkdir(parents=True)
    for origin in "abcdae":
        for path in (home / "cache").iterdir():
            os.utime(path, (0, path.stat().st_mtime - 10))
        cached(origin, lambda: TENSORS)
    assert not draft.exists()
    assert [bool(cached(origin, dict)) for origin in "acdeb"] == [True] * 4 + [False]


def test_a_cache_that_cannot_be_written_stops_nothing(home):
    (home / "cache").write_text("in the way")
    assert same(cached("a", lambda: TENSORS))


def test_a_changed_file_changes_the_stamp(tmp_path):
    (tmp_path / "weights").write_text("one")
    before = stamp(tmp_path)
    assert stamp(tmp_path) == before
    (tmp_path / "weights").write_text("other")
    assert stamp(tmp_path) != before
