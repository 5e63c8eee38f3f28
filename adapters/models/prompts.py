"""The words that a model wants before a query and before a document."""

import re
from pathlib import Path

from longhold.adapters.models.layers import settings_in

Prompts = tuple[str, str]  # for queries, and for documents

# Models whose makers give the prompts in the model's description, and not in its files.
_PUBLISHED: dict[str, Prompts] = {
    r"e5-(small|base|large)(-v2)?|multilingual-e5-(small|base|large)": ("query: ", "passage: "),
    r"nomic-embed-text(-v1|-v1\.5)?": ("search_query: ", "search_document: "),
    r"bge-(small|base|large)-en(-v1\.5)?|mxbai-embed-large(-v1)?": (
        "Represent this sentence for searching relevant passages: ",
        "",
    ),
    r"text-embedding-(3-small|3-large|ada-002)": ("", ""),
    r"all-minilm(-l6-v2|-l12-v2)?|all-mpnet-base-v2|paraphrase-multilingual-minilm-l12-v2": ("", ""),
}


def prompts_of(model: str, folder: Path | None) -> Prompts | None:
    """From the model's files, or else from its makers' description. None: neither says."""
    settings = settings_in(folder / "config_sentence_transformers.json") if folder else {}
    declared = {name: prompt for name, prompt in (settings.get("prompts") or {}).items() if prompt}
    default = declared.get(settings.get("default_prompt_name", ""), "")
    query = declared.get("query", default)
    document = next(
        (declared[name] for name in ("document", "passage", "corpus") if name in declared), default
    )
    if query or document:
        return query, document
    # Without the owner, and without a revision or one of Ollama's tags.
    short = re.split("[@:]", model.rstrip("/").rpartition("/")[2])[0].lower()
    published = next((each for pattern, each in _PUBLISHED.items() if re.fullmatch(pattern, short)), None)
    # Files that list no prompt say that there is none. Prompts under other names leave the choice open.
    return published or (("", "") if settings and not declared else None)
