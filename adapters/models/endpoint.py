"""Reaches an OpenAI-compatible server through OpenAI's client, and decides which key it gets."""

import os
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from longhold.adapters.forks import after_fork, no_fork
from longhold.domain.config.model_names import ModelName, check_address

if TYPE_CHECKING:
    from openai import OpenAI

OPENAI = "https://api.openai.com/v1"
OLLAMA = "http://localhost:11434/v1"
RETRIES = 5  # the client waits as long as the server asks, and else from 0.5 s to 8 s


def address_in_environment() -> str | None:
    return check_address(url) if (url := os.environ.get("OPENAI_BASE_URL")) else None


class Endpoint:
    """The server of a name like `openai:MODEL`, `openai:MODEL?url=URL` or `ollama:MODEL`.

    OPENAI_API_KEY goes only where OpenAI's client would send it: to OPENAI_BASE_URL, or else to OpenAI.
    Any other server gets LONGHOLD_MODEL_KEY, if that is set. `timeout` is in seconds, for each try.
    """

    def __init__(self, name: ModelName, timeout: float = 120.0) -> None:
        usual = address_in_environment() or OPENAI
        self.address = name.option("url") or (OLLAMA if name.provider == "ollama" else usual)
        self._is_usual = self.address == usual
        self._key_variable = "OPENAI_API_KEY" if self._is_usual else "LONGHOLD_MODEL_KEY"
        self._key = os.environ.get(self._key_variable, "").strip()
        self._timeout = timeout
        self._client: OpenAI | None = None
        after_fork(self, Endpoint._drop_client)

    @property
    def client(self) -> OpenAI:
        """Made on first use, as its import is slow. Threads may share it."""
        with no_fork:
            self._client = self._client or self._connect()
            return self._client

    def explain(self, error: Exception) -> str:
        """Why a call failed, in one line and without the key, which some servers repeat."""
        import openai

        if isinstance(error, openai.APIStatusError):
            said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
            hint = f" (its key comes from {self._key_variable})" if error.status_code in (401, 403) else ""
            return f"{self.address} answered {error.status_code}{hint}: {self._quoted(said or '')}"
        if isinstance(error, openai.APITimeoutError):
            return f"{self.address} did not answer in time"
        if isinstance(error, openai.APIConnectionError):
            return f"{self.address} could not be reached: {self._quoted(error.__cause__ or error)}"
        return f"the call to {self.address} failed: {self._quoted(error)}"

    def _quoted(self, said: object) -> str:
        return repr((str(said).replace(self._key, "***") if self._key else str(said))[:300])

    def _connect(self) -> OpenAI:
        import openai

        if self.address == OPENAI and not self._key:
            raise openai.OpenAIError(f"{self._key_variable} is not set")
        key = self._key or "none"  # the client insists on one
        headers: dict[str, Any] = {}
        if not self._is_usual:  # the client would add these from the environment
            custom = [line.partition(":")[0] for line in os.getenv("OPENAI_CUSTOM_HEADERS", "").split("\n")]
            names = filter(None, map(str.strip, ["OpenAI-Organization", "OpenAI-Project", *custom]))
            headers = {name: openai.omit for name in names if name.lower() != "authorization"}
            headers["Authorization"] = f"Bearer {key}"
        # A redirect, or a proxy in front of a local server, would take the text where no one asked.
        is_local = urlsplit(self.address).hostname in ("localhost", "127.0.0.1", "::1")
        return openai.OpenAI(
            base_url=self.address,
            api_key=key,
            default_headers=headers,
            timeout=openai.Timeout(self._timeout, connect=min(self._timeout, 5.0)),
            max_retries=RETRIES,
            http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=not is_local),
        )

    def _drop_client(self) -> None:
        """A forked child must not speak on its parent's connections."""
        self._client = None
