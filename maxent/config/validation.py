"""Checking settings with pydantic, and saying what is wrong in our own words."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from maxent.config.yaml_file import untyped
from maxent.errors import SettingError, suggestion

# What an option with no annotation takes, by the type of its default.
_BY_DEFAULT: dict[type, Any] = {str: str, bool: bool, int: int | float, float: float}


def setting_error(error: ValidationError, schema: Any, given: Any) -> SettingError:
    """Return the first mistake, with unknown keys first because they explain the missing ones."""
    mistakes = sorted(error.errors(), key=lambda mistake: mistake["type"] != "extra_forbidden")
    mistake = mistakes[0]
    key = _key_within(given, mistake["loc"])
    if mistake["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        valid = _keys_of(schema, key[:-1])
        return SettingError(
            f"unknown key '{key[-1]}'. {suggestion(key[-1], valid) if valid else 'It takes none.'}", key
        )
    name = next((part for part in reversed(key) if isinstance(part, str)), "the value")
    if mistake["type"] == "missing":
        absent = mistake["loc"][-1]
        if isinstance(absent, int):
            return SettingError(f"{name} is {mistake['input']!r:.80}, which has too few values.", key)
        return SettingError(f"'{absent}' is missing.", key)
    if mistake["type"] == "value_error":
        return SettingError(str(mistake["ctx"]["error"]), key)
    # A key that takes several types fails once for each of them.
    alike = [other for other in mistakes if _key_within(given, other["loc"]) == key]
    choices = [
        word
        for other in alike
        if other["type"] == "literal_error"
        for word in other["ctx"]["expected"].split("'")[1::2]
    ]
    wanted = " or ".join(
        dict.fromkeys(other["msg"].removeprefix("Input should be ").split(", unable")[0] for other in alike)
    )
    advice = suggestion(mistake["input"], choices) if choices else ""
    advice = f" {advice}" if advice.startswith("Did") else ""
    return SettingError(f"{name} is {mistake['input']!r:.80}, but should be {wanted}.{advice}", key)


def _key_within(given: Any, location: Iterable[str | int]) -> tuple[str | int, ...]:
    """Return pydantic's location, without the parts that name a branch of a union."""
    key = []
    for part in location:
        if (isinstance(given, Mapping) and part in given) or (
            isinstance(given, list | tuple) and isinstance(part, int) and part < len(given)
        ):
            key.append(part)
            given = given[part]  # type: ignore[index]
    return tuple(key)


def _keys_of(schema: Any, key: tuple[str | int, ...]) -> list[str]:
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        fields = {field.alias or name: field.annotation for name, field in schema.model_fields.items()}
        return _keys_of(fields.get(str(key[0])), key[1:]) if key else list(fields)
    inner = key[1:] if key and isinstance(key[0], int) else key
    return [name for argument in get_args(schema) for name in _keys_of(argument, inner)]


@lru_cache(256)
def options_schema(target: Callable[..., Any], arguments: int) -> type[BaseModel]:
    """Return the parameters of a function after its first `arguments`, or the fields of a class."""
    try:
        signature = inspect.signature(target, eval_str=True)
    except NameError:
        signature = inspect.signature(target)
    hidden = getattr(target, "not_options", ())
    parameters = [each for each in signature.parameters.values() if each.name not in hidden]
    if len(parameters) < arguments and not any(each.kind is each.VAR_POSITIONAL for each in parameters):
        raise SettingError(f"'{target.__name__}' must take {('a document', 'a document and a label')[arguments - 1]}.")
    fields: dict[str, Any] = {}
    for number, each in enumerate(parameters[arguments:]):
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            declared = each.annotation is not each.empty and not isinstance(each.annotation, str)
            inferred = _BY_DEFAULT.get(type(each.default), Any)
            default = ... if each.default is each.empty else each.default
            fields[f"option_{number}"] = (each.annotation if declared else inferred, Field(default, alias=each.name))
    open_ended = any(each.kind is each.VAR_KEYWORD for each in parameters)
    config = ConfigDict(extra="allow" if open_ended else "forbid", arbitrary_types_allowed=True, allow_inf_nan=False)
    return create_model("Options", __config__=config, **fields)


def checked_options(
    name: str, target: Callable[..., Any], arguments: int, options: dict[str, Any], folder: Path
) -> dict[str, Any]:
    """Return the options given, as the types that the signature declares. Relative paths start at `folder`."""
    schema = options_schema(target, arguments)
    try:
        values = schema.model_validate(options)
    except ValidationError as error:
        mistake = setting_error(error, schema, options)
        raise SettingError(f"{name}: {mistake}", mistake.key) from None
    fields = {field.alias or key: getattr(values, key) for key, field in schema.model_fields.items()}
    found = {key: (fields | (values.model_extra or {}))[key] for key in map(str, options)}
    nested = getattr(target, "nested_options", ())
    return {
        key: (folder / value).resolve() if isinstance(value, Path) else value if key in nested else untyped(value)
        for key, value in found.items()
    }
