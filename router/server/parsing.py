"""From what a client sent to a checked model, or to an error that names the parameter."""

from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails, from_json

from router.server.refusals import RequestError
from threads.records import JsonObject

M = TypeVar("M", bound=BaseModel)
MAX_DEPTH = 100
"""Of a JSON schema. Stored inside a record, it must stay below the JSON parser's own 200."""


class Piece(BaseModel):
    """Part of a body. A null counts as not given, and unknown keys are passed over."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: object) -> object:
        """A null stays where None is the default, since an update clears a field with it."""
        if not isinstance(data, dict):
            return data
        clearable = {name for name, field in cls.model_fields.items() if field.default is None}
        return {key: value for key, value in data.items() if value is not None or key in clearable}


class Body(Piece):
    """A whole body. An unknown key would be a wish silently ignored, so it is refused."""

    model_config = ConfigDict(extra="forbid")

    def given(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names if name in self.model_fields_set}


def _shallow(value: JsonObject) -> JsonObject:
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inside for item in items if isinstance(item, dict | list)]
        if not level:
            return value
    raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep")


Id = Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=256)]
Key = Annotated[str, Field(max_length=64)]
ShortText = Annotated[str, Field(max_length=512)]
Metadata = Annotated[dict[Key, ShortText], Field(max_length=16)]
Schema = Annotated[JsonObject, AfterValidator(_shallow)]


def parse_json(model: type[M], body: bytes) -> M:
    try:
        data = from_json(body.strip() or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise RequestError(
            f"The request body cannot be read as JSON: {error}. It must be UTF-8, with no half "
            "of a surrogate pair, and nested fewer than 200 levels deep."
        ) from None
    return parse(model, {} if data is None else data)


def parse(model: type[M], data: object) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise _explain(error.errors(include_url=False, include_input=False)[0], data) from None


def _explain(error: ErrorDetails, data: object) -> RequestError:
    param = _param(error, data)
    cause = error["msg"].removeprefix("Value error, ")[:300]
    match error["type"]:
        case "missing":
            message, code = f"Missing required parameter: '{param}'.", "missing_required_parameter"
        case "extra_forbidden":
            message, code = f"Unknown parameter: '{param}'.", "unknown_parameter"
        case kind:
            cause = "it must be an object" if kind == "model_type" else cause[0].lower() + cause[1:]
            message, code = f"Invalid '{param or 'body'}': {cause}.", "invalid_value"
    return RequestError(message, param or None, code)


def _param(error: ErrorDetails, data: Any) -> str:
    """The path to the fault, without the names that pydantic gives to a union's members."""
    path, steps = "", error["loc"]
    for number, step in enumerate(steps, 1):
        if isinstance(step, int) and isinstance(data, list):
            path, data = f"{path}[{step}]", data[step]
        elif isinstance(data, dict) and step in data:
            path, data = f"{path}.{step}", data[step]
        elif error["type"] == "missing" and number == len(steps):
            path = f"{path}.{step}"
    return path.removeprefix(".")[:200]
