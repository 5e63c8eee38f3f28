"""Reads and writes a model's name, such as `openai:e5?url=http://localhost:8000/v1&query=query:+`.

The name that a store saves holds all that decides its vectors, so equal names mean comparable vectors.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from urllib.parse import parse_qsl, urlencode, urlsplit

from longhold.domain.errors import InvalidInput

ONNX, SENTENCE_TRANSFORMERS = "", "sentence-transformers"
PROMPTS = ("query", "document")
_ENDPOINTS = ("openai", "ollama")
_OPTIONS = {
    ONNX: (*PROMPTS, "pooling", "layers"),
    SENTENCE_TRANSFORMERS: PROMPTS,
    **dict.fromkeys(_ENDPOINTS, (*PROMPTS, "url", "dimensions")),
}


@dataclass(frozen=True)
class ModelName:
    """`PROVIDER:MODEL?OPTIONS`. With no provider it is an ONNX model. Options are as in a URL's query."""

    provider: str
    model: str
    options: Mapping[str, str]

    @classmethod
    def parse(cls, name: str) -> ModelName:
        model, *query = re.split(r"\?(?=\w+=)", name, maxsplit=1)
        provider, colon, rest = model.partition(":")
        provider, model = (provider, rest) if colon and provider in _OPTIONS else (ONNX, model)
        options = dict(parse_qsl("".join(query), keep_blank_values=True))
        if options.get("prompts") == "none":
            del options["prompts"]
            options = dict.fromkeys(PROMPTS, "") | options
        if not model or "://" in model:
            raise InvalidInput("name a model, and an endpoint as in openai:MODEL?url=https://HOST/v1")
        if unknown := options.keys() - _OPTIONS[provider]:
            raise InvalidInput(
                f"{min(unknown)!r:.80} is not an option of the model {model!r}: it takes "
                f"{', '.join(_OPTIONS[provider])} and prompts=none"
            )
        if "url" in options:
            options["url"] = check_address(options["url"])
        if not re.fullmatch("[1-9][0-9]*", options.get("dimensions", "1")):
            raise InvalidInput("a model's dimensions must be a whole number above 0")
        return cls(provider, model, options)

    def __str__(self) -> str:
        query = urlencode(sorted(each for each in self.options.items() if each[1]), safe=":/,[]")
        return (self.provider and f"{self.provider}:") + self.model + (query and f"?{query}")

    @property
    def is_endpoint(self) -> bool:
        return self.provider in _ENDPOINTS

    def option(self, name: str) -> str:
        return self.options.get(name, "")

    def with_options(self, **options: str) -> ModelName:
        return replace(self, options={**self.options, **options})

    def abbreviates(self, saved: ModelName) -> bool:
        """Whether this is the saved name, perhaps without what was filled in when the store was made.

        An address is never filled in, as the saved one may be a stranger's choice.
        """
        return (
            (self.model, self.option("url")) == (saved.model, saved.option("url"))
            and (self.provider or SENTENCE_TRANSFORMERS) == (saved.provider or SENTENCE_TRANSFORMERS)
            and all(saved.option(name) == value for name, value in self.options.items())
        )


def check_address(url: str) -> str:
    """An endpoint's base URL. It is saved and shown, so it may hold no secret, and no error repeats it."""
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web or re.search(r"[@?#\s]", url) or not url.isprintable():
        raise InvalidInput(
            "an endpoint's URL is http(s)://HOST[:PORT]/PATH, with no password or query: "
            "keys come from the environment"
        )
    return url.rstrip("/")
