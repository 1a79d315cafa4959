"""A photo's XMP packet as a flat table."""

import math
from contextlib import suppress
from xml.parsers import expat

MAX_BYTES = 2**20

_MAX_DEPTH = 32


def to_number(value: object) -> float | None:
    """Reads text, a fraction such as 399/10, or an EXIF rational. Gives None unless it is finite."""
    try:
        top, _, bottom = str(value).replace(",", ".").partition("/")
        number = float(top) / float(bottom or 1)
    except (ValueError, ZeroDivisionError):
        return None
    return number if math.isfinite(number) and abs(number) < 1e12 else None


class Xmp:
    """Properties by lower-case name, with and without their prefix, and as `outer/inner` in a structure.

    Makers write attributes or elements, and leave prefixes undeclared. Reading stops at the first error, and
    at a document type, whose entities are the way to attack an XML parser.
    """

    def __init__(self, packet: bytes) -> None:
        self._values: dict[str, str] = {}
        self._open: list[str] = []
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartDoctypeDeclHandler = self._refuse
        parser.StartElementHandler = self._start
        parser.EndElementHandler = lambda _: self._open.pop()
        parser.CharacterDataHandler = lambda text: self._keep(self._open, text)
        with suppress(expat.ExpatError, ValueError, LookupError):
            parser.Parse(packet[max(packet.find(b"<"), 0) : MAX_BYTES], True)

    def text(self, *names: str) -> str | None:
        """The first of these properties that is there."""
        return next((self._values[name] for name in map(str.lower, names) if name in self._values), None)

    def number(self, *names: str) -> float | None:
        return to_number(self.text(*names))

    def _refuse(self, *_: object) -> None:
        raise ValueError("not plain XMP")

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._open.append(name)
        if len(self._open) > _MAX_DEPTH:
            self._refuse()
        for attribute, value in attributes.items():
            self._keep([*self._open, attribute], value)

    def _keep(self, path: list[str], value: str) -> None:
        names = [name.lower() for name in path if not name.startswith(("rdf:", "x:", "xml"))]
        if value.strip() and names:
            self._values.setdefault("/".join(name.rpartition(":")[2] for name in names), value.strip())
            self._values.setdefault("/".join(names), value.strip())
