"""A language model at an OpenAI-compatible server, as a function from a prompt to its reply."""

from longhold.adapters.models.endpoint import Endpoint
from longhold.domain.config.model_names import ModelName, check_address
from longhold.domain.errors import Unavailable


class ChatModel:
    """It sends no sampling options, since some models refuse them."""

    def __init__(self, url: str, model: str, timeout: float) -> None:
        self._endpoint = Endpoint(ModelName("openai", model, {"url": check_address(url)}), timeout)
        self._model = model

    def __call__(self, prompt: str) -> str:
        try:
            answer = self._endpoint.client.chat.completions.create(
                model=self._model, messages=[{"role": "user", "content": prompt}]
            )
            return answer.choices[0].message.content or ""
        except Exception as error:
            raise Unavailable(f"the model {self._model!r} failed: {self._endpoint.explain(error)}") from error
