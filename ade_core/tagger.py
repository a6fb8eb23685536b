"""The tagger: texts in, spans out."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ade_core.cache import stamp
from ade_core.device import Device, pick_device
from ade_core.hub import fetch_backbone
from ade_core.network import fitting_weights
from ade_core.posts import Post, as_posts, why_unreadable, with_language
from ade_core.progress import Progress, part_of, silent
from ade_core.spans import Span
from ade_core.tagging.bundle import TaggerBundle, TaggerManifest, tagger_weights
from ade_core.tagging.network import TagNetwork

# Texts go through in groups of about this many characters, which bounds the memory in use.
_GROUP_CHARACTERS = 400_000


@dataclass(frozen=True)
class Tagging:
    """A text that cannot be read has a note and no spans."""

    spans: tuple[Span, ...]
    language: str
    note: str = ""


class Tagger:
    def __init__(
        self,
        manifest: TaggerManifest,
        weights: Mapping[str, bytes],
        device: Device,
        progress: Progress = silent,
    ) -> None:
        self.manifest = manifest
        backbone = fetch_backbone(manifest.model.backbone, progress)
        self._networks = {}
        for model in manifest.models:
            network = self._networks[model] = TagNetwork(backbone, manifest.model, device)
            [fitting] = fitting_weights([weights[tagger_weights(model)]], network.trainable())
            network.put(fitting)
            network.freeze((stamp(backbone), manifest.model, manifest.checksums, model))

    @classmethod
    def load(
        cls,
        model: str | Path | TaggerBundle | None = None,
        *,
        device: str | None = None,
        exact: bool = False,
        progress: Progress = silent,
    ) -> Self:
        """From a folder or a Hub id; the active tagger without one. `exact` keeps to float32."""
        bundle = model if isinstance(model, TaggerBundle) else TaggerBundle.load(model)
        return cls(bundle.manifest, bundle.weights, pick_device(device, exact=exact), progress)

    def tag(
        self,
        texts: Iterable[str | Post],
        *,
        language: str | Sequence[str | None] | None = None,
        progress: Progress = silent,
    ) -> list[Tagging]:
        """One result for each text. `language` is for all of them, or a list with one each."""
        posts = as_posts(texts, language)
        notes = [why_unreadable(post.text) for post in posts]
        languages = [with_language(post).language for post in posts]
        models = [code if code in self._networks else self.manifest.models[0] for code in languages]
        wanted = dict.fromkeys(
            (model, post.text)
            for model, post, note in zip(models, posts, notes, strict=True)
            if not note
        )
        groups, total = defaultdict(list), 0
        for model, text in wanted:
            groups[model, total // _GROUP_CHARACTERS].append(text)
            total += len(text)
        found: dict[tuple[str, str], tuple[Span, ...]] = {}
        done = 0
        for (model, _), group in groups.items():
            size = sum(map(len, group))
            report = part_of(progress, "Marking spans, characters", done, size, total)
            marked = self._networks[model].mark(group, report)
            found |= {
                (model, text): tuple(spans) for text, spans in zip(group, marked, strict=True)
            }
            done += size
        return [
            Tagging(found.get((model, post.text), ()), code, note)
            for model, post, code, note in zip(models, posts, languages, notes, strict=True)
        ]
