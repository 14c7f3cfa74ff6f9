"""How deployments says no."""

FieldErrors = dict[str, list[str]]  # keyed by dotted path: "context_cache.capacity"


class Refused(Exception):
    """The input is wrong, and nothing was changed."""

    def __init__(self, errors: FieldErrors) -> None:
        super().__init__(" ".join(text for texts in errors.values() for text in texts))
        self.errors = errors

    @classmethod
    def field(cls, path: str, message: str) -> Refused:
        return cls({path: [message]})

    @property
    def lines(self) -> list[str]:
        """Each message after its field's path, unless it is about the whole spec."""
        return [
            text if path == "spec" else f"{path}: {text}"
            for path, texts in self.errors.items()
            for text in texts
        ]


class Conflict(Exception):
    """The action does not suit the service's present state."""


class SetupError(Exception):
    """This machine lacks something. The message says what to do."""


class Interrupted(SetupError):
    """A download broke off or could not begin, so trying again may be all that it takes."""
