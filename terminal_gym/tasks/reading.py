"""Reading files that people save, with errors that name the file, the place and the fix."""

from __future__ import annotations

import codecs
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from terminal_gym.errors import InputError

Model = TypeVar("Model", bound=BaseModel)

_MAX_BYTES = 4 << 20
_MAX_VALUES = 100_000


def read_text(path: Path) -> str:
    """UTF-8, or UTF-16 with a byte-order mark; any line ends."""
    try:
        if not path.is_file():
            raise InputError(f"{path} is missing")
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is over the limit of {_MAX_BYTES >> 20} MB")
        data = path.read_bytes()
        utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return data.decode("utf-16" if utf16 else "utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 (byte {error.start}); save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None


def read_yaml(path: Path, kind: type = dict) -> Any:
    text = read_text(path)
    try:
        data = yaml.safe_load(text)
    except Exception as error:  # PyYAML lets Python's own errors out: a KeyError for `!!bool maybe`, say
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}; correct that line") from None
    if not isinstance(data, kind):
        raise InputError(f"{path} must hold {'keys and values' if kind is dict else 'a list'}")
    values: list[object] = [data]
    for value in values:  # aliases can make a small file stand for an endless one
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
        if len(values) > _MAX_VALUES:
            raise InputError(f"{path} is over the limit of {_MAX_VALUES:,} values, with its aliases spelt out")
    return data


def validate(model: type[Model], data: object, where: object, fix: str) -> Model:
    """Check parsed data, or JSON text, against a model."""
    try:
        return model.model_validate_json(data) if isinstance(data, str) else model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        message = first["msg"].removeprefix("Value error, ")
        raise InputError(f"{where}: {place + ': ' if place else ''}{message}; {fix}") from None
