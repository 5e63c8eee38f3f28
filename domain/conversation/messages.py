"""From a message of the OpenAI, Anthropic or LangChain library, as a dict or an object, to plain text."""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from longhold.domain.errors import InvalidInput
from longhold.domain.model import times

EXTRAS = ("system", "tools", "media")  # what is left out unless it is asked for

_ROLES = {
    "human": "user",
    "HumanMessageChunk": "user",
    "ai": "assistant",
    "AIMessageChunk": "assistant",
    "developer": "system",
    "function": "tool",
}
_LANGCHAIN_TYPES = ("human", "HumanMessageChunk", "ai", "AIMessageChunk", "system", "tool", "function")
_EXTRA_OF_ROLE = {"system": "system", "tool": "tools"}
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal", None)
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_CALLS = ("_use", "_call")  # how the types of parts and items end
_RESULTS = ("_result", "_call_output")
_MILLISECONDS_FROM = 1e11  # as seconds, this would be past the year 5000


class Message(NamedTuple):
    """One turn. Its id and time are as the caller gave them, and not checked yet."""

    speaker: str
    text: str
    id: Any = None
    created_at: Any = None


def read_messages(messages: object, include: Collection[str] = ()) -> list[Message]:
    """The turns that have something to keep. `include` names any of `EXTRAS`."""
    if isinstance(include, str):
        include = (include,)
    if not isinstance(include, Collection) or not all(each in EXTRAS for each in include):
        raise InvalidInput(f"include must list any of {', '.join(EXTRAS)}, not {include!r:.80}")
    is_one = isinstance(messages, str | bytes | Mapping) or hasattr(messages, "content")
    if is_one or not isinstance(messages, Iterable):
        raise InvalidInput(f"messages must be a list of messages, not {type(messages).__name__}")
    found = []
    for place, message in enumerate(messages):
        try:
            if read := _read(message, include):
                found.append(read)
        except InvalidInput as error:
            raise InvalidInput(f"message {place}: {error}") from None
    return found


def _read(message: Any, include: Collection[str]) -> Message | None:
    if type(message) is not dict and isinstance(message, tuple | list) and len(message) == 2:
        message = {"role": message[0], "content": message[1]}
    get = _getter(message)
    if (role := get("role")) is None:
        if (role := get("type")) in _LANGCHAIN_TYPES:
            get = _getter(get("data") or message)  # as `messages_to_dict` gives it
        elif isinstance(role, str) and (role in _THOUGHTS or role.endswith(_CALLS + _RESULTS)):
            return _read({"role": "assistant", "content": [message]}, include)  # an item of a response
    if not isinstance(role, str) or not role:
        raise InvalidInput(f"it needs a role and content, and is {message!r:.80}")
    role = _ROLES.get(role, role)
    if role in _EXTRA_OF_ROLE and _EXTRA_OF_ROLE[role] not in include:
        return None
    if not isinstance(text := get("content"), str):
        if text is None and isinstance(message, Mapping) and message.keys() & {"text", "parts", "message"}:
            raise InvalidInput("its words must be under 'content'")
        text, role = _joined(text, role, include)
    if include and "tools" in include:
        calls = dict.fromkeys(map(_call, get("tool_calls") or filter(None, [get("function_call")])))
        text = "\n".join(filter(None, [text, *(call for call in calls if call not in text)]))
    if not text or text.isspace():
        return None
    if (time := get("created_at")) is not None and type(time) in (int, float):
        time = from_unix(time)
    id = get("id")
    return Message(get("name") or role, text, str(id) if type(id) is int else id or None, time)


def _getter(value: Any) -> Any:
    if type(value) is dict or isinstance(value, Mapping):
        return value.get
    return lambda name: getattr(value, name, None)


def _joined(parts: Any, role: str, include: Collection[str]) -> tuple[str, str]:
    """The text of a list of parts, and its role: Anthropic gives a tool's results the user's."""
    if parts is None:
        return "", role
    if not isinstance(parts, list | tuple):
        raise InvalidInput(f"content must be a string or a list of parts, not {type(parts).__name__}")
    texts, results = [], 0
    for part in parts:
        get = _getter({"text": part} if isinstance(part, str) else part)
        if (kind := get("type")) in _TEXT_PARTS:
            if not isinstance(text := get("refusal" if kind == "refusal" else "text"), str):
                raise InvalidInput(f"a part needs a type, or its text as a string, and is {part!r:.80}")
            texts.append(text)
        elif str(kind).endswith(_CALLS):
            texts += [_call(part)] if "tools" in include else []
        elif str(kind).endswith(_RESULTS):
            if "tools" in include:
                result = get("content") or get("output") or ""
                is_parts = isinstance(result, list | tuple)
                texts.append(_joined(result, role, include)[0] if is_parts else str(result))
                results += 1
        elif "media" in include and kind not in _THOUGHTS:
            texts.append(f"[{str(kind).removeprefix('input_').removesuffix('_url')}]")
    return "\n".join(filter(str.strip, texts)), "tool" if results and results == len(texts) else role


def _call(call: Any) -> str:
    get = _getter(_getter(call)("function") or call)
    arguments = get("arguments") or get("input") or get("args") or ""
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False, default=str)
    return f"{get('name') or get('type')}({arguments})"


def from_unix(time: float) -> Any:
    try:
        return times.to_datetime(round(time * (1e3 if time >= _MILLISECONDS_FROM else 1e6)))
    except ValueError, OverflowError:
        raise InvalidInput(f"created_at {time!r:.80} is not a Unix time") from None
