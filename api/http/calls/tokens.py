"""The calls on tokens."""

from typing import cast

from longhold.http.calls import arguments, replies
from longhold.http.calls.call import Caller, Needs, call, named


@call(Needs.READING)
def whoami(caller: Caller, given: arguments.Nothing) -> replies.Rights:
    """The rights of the token that asks."""
    return cast(replies.Rights, caller.token.describe())


@call(Needs.ADMIN)
def create_token(caller: Caller, given: arguments.CreateToken) -> replies.NewToken:
    """Makes a token, which is shown only this once. It is never an admin's."""
    secret, token = caller.tokens.create(**named(given))
    return cast(replies.NewToken, {"token": secret, **token.describe()})


@call(Needs.ADMIN)
def list_tokens(caller: Caller, given: arguments.Nothing) -> replies.TokenList:
    """Every token's name and rights."""
    return {"tokens": [cast(replies.Rights, token.describe()) for token in caller.tokens.listed()]}


@call(Needs.ADMIN)
def revoke_token(caller: Caller, given: arguments.TokenName) -> replies.Revoked:
    """Ends a token at once, and says whether it existed."""
    return {"revoked": caller.tokens.revoke(given["name"])}
