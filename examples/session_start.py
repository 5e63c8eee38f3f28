"""A coding agent's hook for the start of a session: prints what is known of the project and of you.

The agent sends JSON with its working folder as `cwd`, and adds what is printed to its prompt.
docs/conversations.md has the settings for Claude Code.
"""

import json
import sys
from pathlib import Path

import longhold

PERSONAL = "me"  # the namespace that every project reads


def main(store_folder: str) -> None:
    folder = Path(json.load(sys.stdin)["cwd"])
    project = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
    with longhold.open(Path(store_folder).expanduser()) as store:
        # With no query, this is the identity core and then the strongest memories. No model is loaded.
        if context := store.context(namespace=[str(project), PERSONAL], max_tokens=1000):
            print(context.text)


if __name__ == "__main__":
    main(*sys.argv[1:])
