"""From the `embedder` that a caller gives to the name that a store saves, and from that to a model."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from longhold.adapters.models import choosing, consent
from longhold.adapters.models.endpoint import Endpoint
from longhold.adapters.models.langchain import LangChainModel
from longhold.adapters.models.onnx import OnnxModel
from longhold.adapters.models.pytorch import PyTorchModel
from longhold.adapters.models.remote import RemoteModel
from longhold.adapters.storage import settings_file
from longhold.domain.config.model_names import ONNX, ModelName
from longhold.domain.errors import Damaged, EmbeddingFailed, InvalidInput
from longhold.domain.model import checks
from longhold.domain.ports import Embedder, LangChainEmbeddings

_OWN = "object:"  # marks the saved name of a user's own embedder, which no hub has
AnyEmbedder = str | Embedder | LangChainEmbeddings


class SavedName(str):
    """A name that was read from a file. It is complete as it is, and is not the user's word."""


def saved_name(store: Path) -> str | None:
    with suppress(Damaged, OSError):  # opening the store says what is wrong
        return settings.embedder if (settings := settings_file.read_settings(store)) else None
    return None


def name_of(embedder: object, saved: str | None = None) -> str | None:
    """The name to save. It is `saved` if the embedder is the model of a store that has that name."""
    if isinstance(embedder, OnnxModel):
        return embedder.name
    if not isinstance(embedder, str):
        return None if embedder is None else _OWN + _own_model(embedder).name
    name = checks.check_id(embedder, "embedder")
    if name == saved or isinstance(embedder, SavedName) or not is_named(name):
        return name
    asked = ModelName.parse(name)
    if saved and is_named(saved) and asked.abbreviates(ModelName.parse(saved)):
        return saved
    if saved and asked.model not in saved:
        return name  # it will be refused, so nothing is downloaded
    return checks.check_id(str(choosing.completed(asked)), "embedder")


def is_named(name: str) -> bool:
    """Whether the name is enough to find the model."""
    return not name.startswith(_OWN)


def is_onnx(name: str) -> bool:
    return is_named(name) and ModelName.parse(name).provider == ONNX


def is_endpoint(name: str) -> bool:
    return is_named(name) and ModelName.parse(name).is_endpoint


def is_users_word(embedder: object) -> bool:
    """Whether the caller has named the model, and so agrees to its endpoint."""
    return isinstance(embedder, str) and not isinstance(embedder, SavedName)


def remember_consent(name: str | None, given: object, store: Path) -> None:
    """So that the command line and MCP, which give no embedder, may use the endpoint too."""
    if name and is_users_word(given) and is_endpoint(name):
        consent.record(store, Endpoint(ModelName.parse(name)).address)


def model_for(name: str, given: object, store: Path | None, timeout: float) -> Embedder:
    """The model of a saved name. `given` is what the caller passed as the embedder, or `...`."""
    if not (given is None or given is ... or isinstance(given, str)):
        return _own_model(given)
    if not is_named(name):
        raise EmbeddingFailed(f"the store's embedder is {name!r}: pass that object to longhold.open")
    if not is_endpoint(name):
        return _local_model(name)
    endpoint = Endpoint(ModelName.parse(name), timeout)
    if not is_users_word(given):
        consent.require(store, endpoint.address, name)
    return RemoteModel(name, endpoint)


@lru_cache(maxsize=4)
def _local_model(name: str) -> Embedder:
    return OnnxModel(name) if is_onnx(name) else PyTorchModel(name)


def _own_model(given: Any) -> Embedder:
    def has(method: str) -> bool:
        return callable(getattr(given, method, None))

    if has("embed") and isinstance(getattr(given, "name", None), str):
        return given  # type: ignore[no-any-return]
    if has("embed_documents") and has("embed_query"):
        return LangChainModel(given)
    raise InvalidInput(
        "embedder must be a model's name, None, LangChain's Embeddings, or an object with a `name` and "
        "`embed(texts)`"
    )
