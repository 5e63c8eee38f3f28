"""The folder's `longhold.toml`."""

import json
import tomllib
from dataclasses import asdict, fields
from pathlib import Path

import tomli_w

from longhold.adapters.files import replacing
from longhold.domain.config.settings import Settings
from longhold.domain.errors import Damaged, check_format
from longhold.domain.query.filter_syntax import upgraded

NAME = "longhold.toml"
FORMAT = 2
_ALWAYS_SAVED = {each.name for each in fields(Settings) if each.default is not None}


def read_settings(folder: Path) -> Settings | None:
    path = folder / NAME
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
        check_format(str(path), values.pop("format"), FORMAT)
        if lacking := _ALWAYS_SAVED - values.keys():  # a default must not pass for what was cut off
            raise KeyError(min(lacking))
        for rule in values["routing"]:
            if isinstance(rule.get("where"), str):
                rule["where"] = upgraded(json.loads(rule["where"]))
        return Settings.parse(values)
    except FileNotFoundError:
        return None
    except KeyError as missing:
        raise Damaged(f"{path} lacks its {missing} line") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise Damaged(f"{path} cannot be read: {error}") from None


def write_settings(folder: Path, settings: Settings) -> None:
    # TOML has no null, which a filter may hold, so filters are saved as JSON.
    values = {name: value for name, value in asdict(settings).items() if value is not None}
    for rule in values["routing"]:
        if "where" in rule:
            rule["where"] = json.dumps(rule["where"], ensure_ascii=False)
    with replacing(folder / NAME) as file:
        tomli_w.dump({"format": FORMAT, **values}, file)
