"""The calls under /v1. Each is a function with its Python name, whose annotations give its JSON."""

from longhold.http.calls import overview, reading, tokens, writing
from longhold.http.calls.call import Call

CALLS = [
    it
    for module in (writing, reading, overview, tokens)
    for it in vars(module).values()
    if isinstance(it, Call)
]
