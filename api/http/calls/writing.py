"""The calls that write."""

import hashlib
from typing import cast

from longhold.http.calls import arguments, replies
from longhold.http.calls.call import Body, Caller, Needs, call, named


@call(Needs.WRITING)
def remember(caller: Caller, given: arguments.Remember) -> replies.Memory:
    """Stores a memory, in place of any with its id."""
    return replies.memory(caller.once.remember(**named(given)))


@call(Needs.WRITING)
def remember_many(caller: Caller, given: arguments.RememberMany) -> replies.Ids:
    """Stores several memories. One bad record stops them all."""
    for place, record in enumerate(given["records"]):
        if (own := record.get("namespace")) is not None:
            caller.token.access.to_write(own)
        if caller.key and record.get("id") is None:  # so that a retry is told the ids that were stored
            record["id"] = hashlib.sha256(caller.key + b"%d" % place).hexdigest()[:32]
    return {"ids": caller.once.remember_many(**named(given))}


@call(Needs.WRITING)
def remember_messages(caller: Caller, given: arguments.RememberMessages) -> replies.Ids:
    """Stores a conversation's turns. Sending it again, whole or grown, stores only the new ones."""
    if caller.key:
        return {"ids": caller.store.remember_messages_once(caller.key, **named(given))}
    return {"ids": caller.store.remember_messages(**named(given))}


@call(Needs.WRITING)
def update(caller: Caller, given: arguments.Update) -> replies.Memory:
    """Changes the given fields. Metadata merges by key, and null clears session, speaker or expires_at."""
    return replies.memory(caller.once.update(**named(given)))


@call(Needs.WRITING)
def reinforce(caller: Caller, given: arguments.OneMemory) -> replies.Memory:
    """Makes a memory stronger, and slower to fade."""
    return replies.memory(caller.once.reinforce(**named(given)))


@call(Needs.WRITING)
def forget(caller: Caller, given: arguments.OneMemory) -> replies.Forgotten:
    """Erases a memory and its history for good, and says whether it existed."""
    return {"forgotten": caller.once.forget(**named(given))}


@call(Needs.WRITING)
def forget_all(caller: Caller, given: arguments.ForgetAll) -> replies.ForgottenCount:
    """Erases every memory of a namespace that matches."""
    return {"forgotten": caller.store.forget_all(**named(given))}


@call(Needs.WRITING, Body.UPLOAD)
def import_file(caller: Caller, given: arguments.Import) -> replies.Imported:
    """Stores the rows of the file that is the body, by default JSON. One bad row stops them all."""
    assert caller.file
    done = caller.once.import_file(caller.file, **named(given), check_namespace=caller.token.access.to_write)
    return cast(replies.Imported, {name: getattr(done, name) for name in replies.Imported.__annotations__})
