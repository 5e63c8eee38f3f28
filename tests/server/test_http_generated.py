"""Seeded requests, made from the OpenAPI document: none gets a 500, and each reply fits its schema."""

import json
import os
from collections import Counter
from itertools import product
from urllib.parse import urlencode

from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema
from jsonschema import Draft202012Validator

EXAMPLES = int(os.environ.get("LONGHOLD_TEST_REQUESTS", "20"))  # for each route
AWKWARD = st.sampled_from([
    "", " ", "\0", "\ud800", "../x", "%s", "x" * 70_000, "0001-01-01", "9999-12-31T23:59:59-23:00",
    "Europe", "utf-16", "idna", 0, -1, 2**63, 10**400, 1e308, float("nan"), float("inf"), None, True,
    [], {}, [[]], [0.0], [1e308, 1],
    {"text": {"$contains": "\0"}}, {"created_at": {"$gt": 10**30}}, {"$and": [None]}, {"n": 2**64},
    [{"role": "user", "content": [{}]}], [{"role": 1, "content": "x", "created_at": 1e300}],
])  # fmt: skip
# Values that get past the first checks.
PLAUSIBLE = {
    "id": "known",
    "query": "tea",
    "queries": ["tea"],
    "text": "tea",
    "session": "s",
    "messages": [{"role": "user", "content": "tea"}],
    "namespace": "made",
}
FILES = (
    st.sampled_from([b'{"text": "a"}', b"text,tags\na,b", b'{"longhold_export": 2}', b"PAR1"]) | st.binary()
)


@st.composite
def arguments(draw, fields, required):
    """A few valid ones, and often one that is not."""
    chosen = {name: PLAUSIBLE[name] for name in fields.keys() & PLAUSIBLE.keys()}
    names = sorted(fields)
    some = draw(st.lists(st.sampled_from(names), max_size=2)) if names else []
    chosen |= {name: draw(fields[name]) for name in (*sorted(required - chosen.keys()), *some)}
    return chosen | draw(st.dictionaries(st.sampled_from(names or ["unknown"]), AWKWARD, max_size=1))


def test_generated_requests(server, document):
    token, _ = server.tokens.create("generated", admin=True)
    server.call("remember", id="known", text="tea", namespace="made")
    components, statuses = {"components": document["components"]}, Counter()

    def strategies(properties):
        return {
            name: from_schema(its | components if "$ref" in str(its) else its) for name, its in properties
        }

    def try_route(path, operation):
        if body := operation["requestBody"]["content"].get("application/json"):
            schema = document["components"]["schemas"][body["schema"]["$ref"].rpartition("/")[2]]
            drawn = arguments(strategies(schema["properties"].items()), set(schema.get("required", ())))
            requests = drawn.map(lambda given: (path, json.dumps(given)))
        else:
            in_query = [(it["name"], it["schema"]) for it in operation["parameters"] if it["in"] == "query"]
            queries = arguments(strategies(in_query), set()).map(
                lambda it: urlencode(it, errors="surrogatepass")
            )
            requests = st.tuples(queries.map(lambda query: f"{path}?{query[:20_000]}"), FILES)

        @seed(17)
        @settings(
            max_examples=EXAMPLES, database=None, deadline=None, phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )  # fmt: skip
        @given(requests)
        def send(request):
            reply = server.request("POST", *request, token)
            assert reply.status < 500, server.log.read_text()[-2000:]
            statuses[path, reply.status == 200] += 1
            contents = operation["responses"]["200" if reply.status == 200 else "default"]["content"]
            if (kind := reply.headers["Content-Type"]) == "application/json":
                Draft202012Validator(contents[kind]["schema"] | components).validate(reply.json)
            assert kind in contents

        send()

    calls = {path: methods["post"] for path, methods in document["paths"].items() if "post" in methods}
    for path in sorted(calls, key=lambda path: "forget" in path):
        try_route(path, calls[path])
    assert [path for path in calls if not statuses[path, False]] == []
    assert sum(bool(statuses[path, True]) for path in calls) > len(calls) * 3 // 4


def test_each_argument_with_a_strange_value_of_each_type(server, document):
    """A few generated requests may miss an argument."""
    tried = 0
    for path, methods in document["paths"].items():
        if body := methods.get("post", {}).get("requestBody", {}).get("content", {}).get("application/json"):
            fields = document["components"]["schemas"][body["schema"]["$ref"].rpartition("/")[2]][
                "properties"
            ]
            usual = {name: PLAUSIBLE[name] for name in fields.keys() & PLAUSIBLE.keys()}
            for name, value in product(fields, ("\0?", 2**64, ["\0?"], {"\0?": 1e308})):
                reply = server.request("POST", path, json.dumps(usual | {name: value}))
                assert reply.status < 500, (path, name, value)
                tried += 1
    assert tried > 400
