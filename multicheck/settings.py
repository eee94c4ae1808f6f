"""Typed settings from YAML files and `--set KEY=VALUE`, with errors that name the key and suggest the right one."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar, get_args

import yaml
from pydantic import BaseModel, BeforeValidator, ValidationError
from pydantic_core import ErrorDetails

from multicheck.errors import MultiCheckError, suggest

Settings = dict[str, object]
Model = TypeVar("Model", bound=BaseModel)

AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class _Loader(yaml.BaseLoader):
    """Leaves every value as text, for pydantic to convert: to YAML, `1e-4` is a string, `010` is 8 and `no` is false.

    It also refuses a repeated key, where PyYAML lets the second win in silence.
    """

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False):  # type: ignore[no-untyped-def]
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def locate(name: str | Path, built_in: Path, kind: str) -> Path:
    """The file that `name` means: one of those shipped in the folder `built_in`, or the user's own."""
    shipped = {path.stem: path for path in built_in.glob("*.yaml")}
    if str(name).lower() in shipped:
        return shipped[str(name).lower()]
    if Path(name).is_file():
        return Path(name)
    raise MultiCheckError(f"{str(name)!r} is neither a file nor a built-in {kind}. {suggest(str(name), shipped)}")


def read_settings(path: Path) -> Settings:
    try:
        settings = yaml.load(path.read_bytes(), _Loader)
    except yaml.YAMLError as error:
        raise MultiCheckError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(settings, dict):
        raise MultiCheckError(f"{path} must hold lines of the form 'key: value'.")
    return settings


def parse_assignments(assignments: Iterable[str]) -> Settings:
    """`KEY=VALUE` strings as settings. Values stay text, or lists of it, for pydantic to convert."""
    settings: Settings = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise MultiCheckError(f"--set takes KEY=VALUE, not {assignment!r}.")
        if value.startswith("[") or key.endswith("languages"):
            settings[key] = [item.strip(" '\"") for item in value.strip("[]").split(",")]
        else:
            settings[key] = value
    return settings


def merge(base: Mapping[str, object], changes: Mapping[str, object]) -> Settings:
    """`base` with `changes` on top. A key with dots, such as `ocr.engine`, reaches into a section."""
    merged = dict(base)
    for dotted, change in changes.items():
        key, dot, rest = str(dotted).partition(".")
        value = {rest: change} if dot else change
        section = merged.get(key)
        merged[key] = merge(section if isinstance(section, dict) else {}, value) if isinstance(value, dict) else value
    return merged


def validate(model: type[Model], settings: Mapping[str, object], origin: str) -> Model:
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        raise MultiCheckError(f"In {origin}: " + " ".join(_explain(model, each) for each in error.errors())) from error


def _explain(model: type[BaseModel], error: ErrorDetails) -> str:
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        return f"There is no setting {key!r}. {suggest(str(error['loc'][-1]), _keys_beside(model, error['loc']))}"
    if error["type"] == "missing":
        return f"{key!r} is missing."
    reason = error["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{key!r} cannot be {error['input']!r}: {reason}." if key else f"{reason}."


def _keys_beside(model: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    for step in location[:-1]:
        if step in model.model_fields:
            model = next(_sections(model.model_fields[str(step)].annotation), model)
    return list(model.model_fields)


def _sections(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections(argument)
