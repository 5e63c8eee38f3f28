"""Small files in the shapes that other programs write."""

import json


def lines(items):
    return "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in items)


def said(role, *parts, time=None, content=None, **more):
    content = content or {"content_type": "text", "parts": list(parts)}
    return {"author": {"role": role}, "create_time": time, "content": content, "recipient": "all"} | more


def chatgpt(id, *messages, **more):
    """One branch. Its nodes are named "0", "1" and so on, as in every other conversation."""
    mapping = {"root": {"message": None, "parent": None}}
    for number, message in enumerate(messages):
        mapping[str(number)] = {"message": message, "parent": list(mapping)[-1]}
    conversation = {"id": id, "title": "Café", "create_time": 1741000000.5, "mapping": mapping}
    return conversation | {"current_node": list(mapping)[-1]} | more


TRIP = chatgpt(
    "trip",
    said("system", ""),
    said("user", content={"content_type": "user_editable_context", "user_profile": "I am a nurse"}),
    said("user", {"content_type": "image_asset_pointer"}, "Where is this?"),
    said("assistant", "search('bridge')", recipient="web"),
    said("tool", "results"),
    said("assistant", content={"content_type": "thoughts", "thoughts": []}),
    said("assistant", "draft", metadata={"is_visually_hidden_from_conversation": True}),
    said(
        "assistant",
        'In \ue200entity\ue202["city","Porto"]\ue201.'
        " \ue200cite\ue202turn0search1\ue201 【Note】 Go【3†source】.",
        time=1741000060,
    ),
    said("user", {"content_type": "image_asset_pointer"}),
    said("user", {"content_type": "audio_transcription", "text": "Thanks"}),
)
TRIP["mapping"]["old"] = {"message": said("user", "Wher is this?", time=1741999999), "parent": "1"}
CHATGPT = [TRIP, chatgpt("tea", said("user", "Thanks", time=1742000000), title=None, current_node=None)]

_BLOCKS = [
    {"type": "thinking", "thinking": "Hm."},
    {"type": "text", "text": "Oats."},
    {"type": "tool_use", "name": "search", "input": {}},
    {"type": "tool_result", "content": [{"type": "text", "text": "results"}]},
    {"type": "text", "text": "Or rice."},
]
_STAND_IN = "```\nThis block is not supported on your current device yet.\n```\n"
CLAUDE = [
    {"uuid": "none", "name": "", "chat_messages": []},
    {
        "uuid": "food",
        "name": "Breakfast",
        "created_at": "2025-03-01T08:00:00.000000Z",
        "chat_messages": [
            {
                "uuid": "1",
                "sender": "human",
                "text": "What, for the café?",
                "files": [{"file_name": "a.png"}],
            },
            {
                "uuid": "2",
                "sender": "assistant",
                "text": "",
                "content": _BLOCKS,
                "created_at": "2025-03-02T09:00:00Z",
            },
            {"uuid": "3", "sender": "human", "text": "", "content": [{"type": "text", "text": ""}]},
            {"uuid": "4", "sender": "assistant", "text": "Hm.\n" + _STAND_IN, "content": _BLOCKS[:1]},
        ],
    },
]

TRANSCRIPT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "yes"},
    {"role": "assistant", "content": [{"type": "text", "text": "Café?"}], "name": "Ada"},
    {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "f"}}]},
    {"role": "user", "content": "yes"},
]

MEM0 = {
    "results": [
        {
            "id": "m1",
            "memory": "Likes café",
            "hash": "9f",
            "user_id": "dana",
            "agent_id": "cook",
            "metadata": {"sure": True},
            "categories": ["food"],
            "created_at": "2025-03-01T01:00:00-08:00",
            "updated_at": None,
        },
        {
            "id": "m2",
            "memory": "Plays chess",
            "user_id": 7,
            "run_id": "r",
            "metadata": None,
            "categories": None,
        },
        {"id": "m3", "memory": "", "user_id": "dana"},
    ],
    "relations": [{"source": "dana", "relationship": "likes", "target": "café"}],
}

GRAPH = [
    {"type": "entity", "name": "Dana", "entityType": "person", "observations": ["Likes café", "Is 40"]},
    {"type": "entity", "name": "Acme", "entityType": "firm", "observations": []},
    {"type": "relation", "from": "Dana", "to": "Acme", "relationType": "works_at"},
]

SERVICE = {
    "export_metadata": {"total_memories": 2},
    "memories": [
        {"content": "Café at 9", "tags": ["a", "b"], "created_at": 1741000000.25, "memory_type": "note"},
        {"content": "Tea at 5", "tags": "c,d", "created_at": 1741000060, "embedding": [0.5, 1]},
    ],
}

NOTE = """---
tags: [food, "#home"]
date: March 3, 2025
zip: 007
---
Before any heading.

# Dana
## Café
Black, no sugar.

```sh
# not a heading
```

Music
-----
Cello.
"""

FILES = {
    "chatgpt": ("conversations.json", json.dumps(CHATGPT, indent=1)),
    "claude": ("conversations.json", json.dumps(CLAUDE, indent=1)),
    "transcript": ("chat.jsonl", lines(TRANSCRIPT)),
    "mem0": ("all.json", json.dumps(MEM0, indent=1)),
    "mcp-memory": ("memory.jsonl", lines(GRAPH)),
    "mcp-memory-service": ("export.json", json.dumps(SERVICE, indent=1)),
    "markdown": ("people.md", NOTE),
}
