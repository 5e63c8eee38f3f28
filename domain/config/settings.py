"""A store's settings, and the rules for changing them."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import date
from typing import Any

from longhold.domain.config.probes import check_probe
from longhold.domain.config.urls import without_secrets
from longhold.domain.errors import InvalidInput
from longhold.domain.model import checks
from longhold.domain.model.strength import HALF_LIFE_HOURS, Fading
from longhold.domain.query.filters import parse_filter
from longhold.domain.replication.routing import DEFAULT_RULES, MAX_BACKENDS, Routing

DEFAULT_BACKENDS = {"db": "sqlite:memories.db", "cold": "parquet:cold"}


@dataclass(frozen=True)
class Settings:
    """What `longhold.toml` holds."""

    store_id: str
    embedder: str | None = None
    dimensions: int | None = None  # set by the first vector
    probe: str | None = None  # what the embedder gave for the probe text, set by its first use
    backends: dict[str, str] = field(default_factory=DEFAULT_BACKENDS.copy)
    routing: list[dict[str, Any]] = field(default_factory=lambda: check_routing(DEFAULT_RULES))
    partition_capacity: int = 1 << 20
    max_open_partitions: int = 8
    half_life_hours: dict[str, float] = field(default_factory=HALF_LIFE_HOURS.copy)
    strength_weight: float = 0.05
    converging: bool = False

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Settings:
        settings = cls(**check_settings(values))
        settings.make_routing()
        return settings

    def make_routing(self) -> Routing:
        return Routing(self.routing, list(self.backends), self.converging)

    def make_fading(self) -> Fading:
        return Fading.of(self.half_life_hours, self.strength_weight)

    def completed(self, asked: Mapping[str, Any]) -> dict[str, Any]:
        """What an `open` asks for. It keeps the backends that it leaves out: only `detach` drops one."""
        named = asked.get("backends")
        if named is None:
            return dict(asked)
        rest = {
            name: url
            for name, url in self.backends.items()
            if name not in named and url not in named.values()
        }
        return {**asked, "backends": _check_backends(named | rest)}

    def differences(self, asked: Mapping[str, Any]) -> list[str]:
        def value(given: Any) -> Any:
            return list(given.items()) if isinstance(given, dict) else given  # the order of backends counts

        return [name for name in asked if value(asked[name]) != value(getattr(self, name))]

    def changed(self, asked: Mapping[str, Any]) -> Settings:
        if "embedder" in self.differences(asked):
            raise InvalidInput(
                f"the store's embedder is {self.embedder!r}, not {asked['embedder']!r}: "
                "open it with its own, or move it to the other with longhold.reembed"
            )
        settings = replace(self, **asked)
        settings.make_routing()
        return settings


def check_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    """The values as they are saved: in plain types, and without secrets."""
    if unknown := values.keys() - {each.name for each in fields(Settings)}:
        raise InvalidInput(f"unknown setting {min(unknown)!r}")
    return {name: _check(name, value) for name, value in values.items()}


def _check(name: str, value: Any) -> Any:
    match name:
        case "backends":
            return _check_backends(value)
        case "routing":
            return check_routing([{"strategy": value}] if isinstance(value, str) else value)
        case "partition_capacity":
            return checks.check_integer(value, name, 1, 1 << 24)
        case "max_open_partitions":
            return checks.check_integer(value, name, 1, 1024)
        case "half_life_hours":
            if not isinstance(value, Mapping) or not value.keys() <= HALF_LIFE_HOURS.keys():
                raise InvalidInput(f"{name} must be a dict of hours for {', '.join(HALF_LIFE_HOURS)}")
            given = {tier: checks.check_number(hours, name, 1e-6, 1e9) for tier, hours in value.items()}
            return HALF_LIFE_HOURS | given
        case "strength_weight":
            return checks.check_number(value, name, 0, 1)
        case "dimensions":
            return None if value is None else checks.check_integer(value, name, 1, checks.MAX_DIMENSIONS)
        case "probe":
            return None if value is None else check_probe(value)
        case "converging":
            return bool(value)
    return None if value is None else checks.check_id(value, name)


def _check_backends(backends: object) -> dict[str, str]:
    if not isinstance(backends, Mapping) or not 1 <= len(backends) <= MAX_BACKENDS:
        raise InvalidInput(f"backends must be a dict of 1 to {MAX_BACKENDS} names and their URLs")
    for name in backends:
        if not isinstance(name, str) or not re.fullmatch(r"[\w.-]{1,64}", name):
            raise InvalidInput(
                f"a backend's name is up to 64 letters, digits, '_', '.' and '-', not {name!r:.80}"
            )
    urls = {
        checks.plain_value(name): without_secrets(checks.check_string(url, "a backend's URL", 4096))
        for name, url in backends.items()
    }
    if len(set(urls.values())) < len(urls):
        raise InvalidInput("two backends have the same URL")
    return urls


def check_routing(rules: object) -> list[dict[str, Any]]:
    if not isinstance(rules, list | tuple) or not all(isinstance(rule, Mapping) for rule in rules):
        raise InvalidInput("routing must be a strategy's name, or a list of rules, each a dict")
    for rule in rules:
        parse_filter(rule.get("where"))
    plain: list[dict[str, Any]] = json.loads(json.dumps(rules, default=_plain))
    return [{name: value for name, value in rule.items() if value is not None} for rule in plain]


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    return (
        sorted(value, key=repr) if isinstance(value, set | frozenset) else checks.check_json(value, "routing")
    )
