"""Any transformers translation model, behind one call."""

from collections.abc import Sequence
from typing import Any

import langcodes
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from ade_core.device import pick_device
from ade_core.errors import UserError
from ade_core.language import language_name

# Longer sentences are translated in pieces, as these models drop what they cannot hold.
_MOST_TOKENS = 200


class Translator:
    """Families differ in how they are told the languages: T5 by a prompt, multilingual Marian and
    MADLAD by a token before the text, NLLB, M2M100 and mBART by a first token on each side."""

    def __init__(self, name: str, device: str | None) -> None:
        self._name = name
        try:
            self._tokenizer: Any = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            model: Any = AutoModelForSeq2SeqLM.from_pretrained(name, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise UserError(
                f"Cannot load '{name}' as a translation model; check the name and the network."
            ) from error
        self._model = model.to(pick_device(device).kind).eval()
        self._vocabulary = self._tokenizer.get_vocab()

    def _refuse(self, source: str, target: str) -> UserError:
        return UserError(
            f"{self._name} does not translate {language_name(source)} to {language_name(target)}; "
            "choose another model, or state the posts' language with --language."
        )

    def _language_token(self, code: str) -> str | None:
        full = langcodes.get(code).maximize()
        # NLLB names the standard language within these macrolanguages.
        three = {"fa": "pes", "ar": "arb"}.get(code) or full.to_alpha3()
        spellings = (
            f"__{code}__",
            f"{three}_{full.script}",
            f"{code}_{full.territory}",
            f"{code}_XX",
        )
        return next((token for token in spellings if token in self._vocabulary), None)

    def direction(self, source: str, target: str) -> tuple[str, dict[str, int]]:
        """Set the languages. Returns the prefix for each text and the options for `generate`."""
        tokenizer, config = self._tokenizer, self._model.config
        if hasattr(tokenizer, "src_lang"):
            first, second = self._language_token(source), self._language_token(target)
            if first is None or second is None:
                raise self._refuse(source, target)
            tokenizer.src_lang = first.strip("_")
            return "", {"forced_bos_token_id": self._vocabulary[second]}
        for token in (f">>{target}<<", f">>{langcodes.get(target).to_alpha3()}<<", f"<2{target}>"):
            if token in self._vocabulary:
                return f"{token} ", {}
        if tasks := getattr(config, "task_specific_params", None):
            if (task := tasks.get(f"translation_{source}_to_{target}")) is None:
                raise self._refuse(source, target)
            return task["prefix"], {}
        if config.model_type == "marian":
            pair = tokenizer.source_lang or "", tokenizer.target_lang or ""
            if any(
                len(own) == 2 and own != asked
                for own, asked in zip(pair, (source, target), strict=True)
            ):
                raise self._refuse(source, target)
            return "", {}
        return f"translate {language_name(source)} to {language_name(target)}: ", {}

    def pieces(self, sentence: str) -> list[str]:
        if len(self._tokenizer.tokenize(sentence)) <= _MOST_TOKENS:
            return [sentence]
        middle = len(sentence) // 2
        cut = max(sentence.rfind(" ", middle // 2, middle), 0) or middle
        return self.pieces(sentence[:cut]) + self.pieces(sentence[cut:].lstrip())

    @torch.no_grad()
    def translate(self, texts: Sequence[str], source: str, target: str) -> list[str]:
        prefix, options = self.direction(source, target)
        inputs = self._tokenizer([prefix + t for t in texts], return_tensors="pt", padding=True)
        outputs = self._model.generate(
            **inputs.to(self._model.device),
            **options,
            do_sample=False,
            max_new_tokens=2 * inputs["input_ids"].shape[1] + 16,
        )
        return list(self._tokenizer.batch_decode(outputs, skip_special_tokens=True))
