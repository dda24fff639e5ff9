"""Why the engine may have no answer for a model."""


class InvalidModel(ValueError):
    """The model, or its inputs, break the specification."""


class Undefined(InvalidModel):
    """The model is well formed, but these values leave its behaviour undefined, or the shape of a result open."""


class UnsupportedModel(NotImplementedError):
    """The model may be valid, but the engine lacks something that it uses."""


class UnknownShape(Exception):
    """Raised by a shape rule that cannot tell even the rank of its outputs. The message says why."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InvalidModel(message)
