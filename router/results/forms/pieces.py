"""Text that grows token by token. Adding to a string would copy all of it each time."""

from io import StringIO

from router.results.forms.manner import Reply


def extend(fields: Reply, name: str, piece: str) -> None:
    text = fields.get(name)
    if type(text) is not StringIO:
        before, text = text or "", StringIO()
        text.write(before)
        fields[name] = text
    text.write(piece)


def joined(fields: Reply) -> Reply:
    """With all that was extended, in nested objects too, as strings again."""
    for name, value in fields.items():
        if type(value) is StringIO:
            fields[name] = value.getvalue()
        elif type(value) is dict:
            joined(value)
    return fields
