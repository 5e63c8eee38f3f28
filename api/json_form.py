"""The store's answers in JSON's types, for the interfaces."""

from longhold.domain.model.json_form import plain

__all__ = ["plain"]
