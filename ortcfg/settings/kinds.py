"""Kinds of value: how each is read from what people write, and spelt for ONNX Runtime."""

import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ortcfg.errors import brief
from ortcfg.support.dependencies import absolute
from ortcfg.support.spelling import did_you_mean

INT32_MAX = 2**31 - 1
INT64_MAX = 2**63 - 1
MAX_TEXT_BYTES = 2048  # This is the most that the oldest supported runtime takes in an entry.
MAX_THREADS = 1024
AUTO = "auto"

Schema = dict[str, Any]


class Invalid(Exception):
    """A value does not fit its kind. Whoever catches this knows the key and the source."""

    def __init__(self, message: str, remedy: str = "") -> None:
        self.message = message
        self.remedy = remedy or "Change the value, or remove the key."


class Kind:
    expected: str

    def parse(self, value: Any) -> Any:
        """The one canonical, immutable form of `value`."""
        raise NotImplementedError

    def schema(self) -> Schema:
        """JSON Schema for the spellings that an editor should accept."""
        raise NotImplementedError

    def text(self, value: Any) -> str:
        """A parsed value as a config entry."""
        return str(value)

    def native(self, value: Any) -> Any:
        """A parsed value as the argument of a typed setter."""
        return value

    def plain(self, value: Any) -> Any:
        """A parsed value as YAML or JSON data."""
        return value

    def invalid(self, remedy: str = "") -> Invalid:
        return Invalid(f"expected {self.expected}", remedy)


class Flag(Kind):
    expected = "true or false"
    _TRUE, _FALSE = ("true", "on", "yes", "1"), ("false", "off", "no", "0")

    def parse(self, value: Any) -> bool:
        written = str(value).strip().lower()
        if written not in self._TRUE + self._FALSE:
            raise self.invalid()
        return written in self._TRUE

    def text(self, value: bool) -> str:
        return "1" if value else "0"  # ORT would read the word "true" as false.

    def schema(self) -> Schema:
        return {"enum": [True, False, 1, 0, *self._TRUE, *self._FALSE]}


class Integer(Kind):
    """A whole number in a range. `words` are other spellings, or values in their own right."""

    _NOUN = "a whole number"
    _PATTERN = r"[+-]?[0-9]+"

    def __init__(
        self,
        low: int = 0,
        high: int = INT32_MAX,
        *,
        step: int = 1,
        words: Mapping[str, int | str] | None = None,
    ) -> None:
        self.low, self.high, self.step, self.words = low, high, step, words or {}
        limit = "" if high == INT64_MAX else f" to {high}"
        multiple = f", a multiple of {step}" if step > 1 else ""
        others = f", or {', '.join(self.words)}" if self.words else ""
        self.expected = f"{self._NOUN} from {low}{limit}{multiple}{others}"

    def parse(self, value: Any) -> int | str:
        written = str(value).strip().lower()
        if written in self.words:
            return self.words[written]
        number = self._read(written)
        if number is None or not self.low <= number <= self.high or number % self.step:
            raise self.invalid(did_you_mean(written, self.words))
        return number

    def _read(self, written: str) -> int | None:
        match = re.fullmatch(r"([+-]?[0-9][0-9_]{0,30})(?:\.0+)?(?:e\+?([0-9]{1,2}))?", written)
        return int(match[1].replace("_", "")) * 10 ** int(match[2] or 0) if match else None

    def schema(self) -> Schema:
        number = {"type": "integer", "minimum": self.low, "maximum": self.high}
        quoted = {"type": "string", "pattern": f"^({'|'.join([self._PATTERN, *self.words])})$"}
        return {"anyOf": [number, quoted]}


class Size(Integer):
    _NOUN = "a size in bytes (or 512MiB, 2GB)"
    _PATTERN = r"[0-9.]+ ?([kKmMgGtT]i?)?[bB]?"

    def __init__(self, low: int = 0, high: int = INT64_MAX, **options: Any) -> None:
        super().__init__(low, high, **options)

    def _read(self, written: str) -> int | None:
        match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?([kmgt])(i?)b", written)
        if not match:
            return super()._read(written.removesuffix("b"))
        base = 1024 if match[3] else 1000
        return round(float(match[1]) * math.pow(base, "kmgt".index(match[2]) + 1))


class Number(Kind):
    def __init__(self, low: float = 0, high: float = math.inf) -> None:
        self.low, self.high = low, high
        self.expected = f"a number from {low:g}" + (f" to {high:g}" if high < math.inf else "")

    def parse(self, value: Any) -> float:
        try:
            number = float(str(value))
        except ValueError:
            raise self.invalid() from None
        if not (math.isfinite(number) and self.low <= number <= self.high):
            raise self.invalid()
        return number

    def schema(self) -> Schema:
        limit = {"maximum": self.high} if self.high < math.inf else {}
        return {"type": ["number", "string"], "minimum": self.low, **limit}


class Choice(Kind):
    """One of a few words, in any case. `numbers` are the values of ORT's enum, if it has one."""

    def __init__(
        self,
        *words: str,
        numbers: Sequence[int] = (),
        aliases: Mapping[str, str] | None = None,
        since: Mapping[str, int] | None = None,
    ) -> None:
        self.words = words
        self.numbers = dict(zip(words, numbers, strict=False))
        self.since = since or {}
        self.expected = f"one of {', '.join(words)}"
        self._spellings = (
            {word: word for word in words}
            | {str(number): word for word, number in self.numbers.items()}
            | dict(aliases or {})
        )

    def parse(self, value: Any) -> str:
        written = str(getattr(value, "name", value)).strip().lower()  # An official enum has a name.
        for spelling, word in self._spellings.items():
            if spelling.lower() == written:
                return word
        raise self.invalid(did_you_mean(written, self._spellings))

    def native(self, value: str) -> int:
        return self.numbers[value]

    def schema(self) -> Schema:
        cases = {case(text) for text in self._spellings for case in (str.lower, str.upper)}
        others = sorted(cases - set(self.words))
        return {"enum": [*self.words, *others, *self.numbers.values()]}


class Text(Kind):
    def __init__(self, expected: str = "text", pattern: str = r"(?s).*") -> None:
        self.expected, self.pattern = expected, pattern

    def parse(self, value: Any) -> str:
        if isinstance(value, bool):
            raise self.invalid("Put the word in quotes to keep it as text.")
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if not isinstance(value, str | int | float):
            raise self.invalid()
        if isinstance(value, float) and not math.isfinite(value):
            raise self.invalid()
        written = str(value)
        if "\0" in written:
            raise Invalid("ONNX Runtime would cut the text at its NUL", "Remove that character.")
        try:
            size = len(written.encode("utf-8", "surrogateescape"))
        except UnicodeEncodeError:
            raise self.invalid("Remove the half of a surrogate pair.") from None
        if size > MAX_TEXT_BYTES:
            raise Invalid(f"longer than the limit of {MAX_TEXT_BYTES} bytes", "Shorten it.")
        if not re.fullmatch(self.pattern, written):
            raise self.invalid()
        return written

    def schema(self) -> Schema:
        return {"type": ["string", "number"]}


class FilePath(Text):
    def __init__(self, expected: str = "a path") -> None:
        super().__init__(expected, r"(?s).+")

    def parse(self, value: Any) -> str:
        written = super().parse(value)
        return absolute(written) if written.startswith("~/") else written


class Verbatim(Text):
    """A value that ortcfg does not interpret, except that a boolean stays one."""

    def __init__(self) -> None:
        super().__init__("text, a number or a boolean")

    def parse(self, value: Any) -> Any:
        if isinstance(value, bool):
            return value
        written = super().parse(value)
        return value if isinstance(value, int) else written

    def text(self, value: Any) -> str:
        return FLAG.text(value) if isinstance(value, bool) else str(value)

    def schema(self) -> Schema:
        return {"type": ["string", "number", "boolean"]}


class ListOf(Kind):
    """A list, or text split at any of `splitters`. ORT gets it joined by `separator`."""

    def __init__(self, item: Kind, separator: str = ",", splitters: str = ",;") -> None:
        self.item, self.separator, self.splitters = item, separator, splitters
        self.expected = f"a list, each item {item.expected}"

    def parse(self, value: Any) -> tuple[Any, ...]:
        if isinstance(value, str) and self.splitters:
            pieces = (piece.strip() for piece in re.split(f"[{self.splitters}]", value))
            value = [piece for piece in pieces if piece]
        items = value if isinstance(value, list | tuple) else [value]
        parsed = tuple(map(self._parse_item, items))
        if self.splitters:
            TEXT.parse(self.text(parsed))  # The joined text must keep to the limit too.
        return parsed

    def _parse_item(self, item: Any) -> Any:
        try:
            return self.item.parse(item)
        except Invalid as error:
            raise Invalid(f"item {brief(item)}: {error.message}", error.remedy) from None

    def text(self, value: tuple[Any, ...]) -> str:
        return self.separator.join(map(self.item.text, value))

    def plain(self, value: tuple[Any, ...]) -> list[Any]:
        return [self.item.plain(item) for item in value]

    def schema(self) -> Schema:
        return {"type": ["array", "string", "integer"], "items": self.item.schema()}


class Restricted(Integer):
    """A whole number that must also pass `accepts`."""

    def __init__(self, expected: str, accepts: Callable[[int], bool], low: int, high: int) -> None:
        super().__init__(low, high)
        self.expected, self._accepts = expected, accepts

    def parse(self, value: Any) -> int:
        number = int(super().parse(value))
        if not self._accepts(number):
            raise self.invalid()
        return number


FLAG = Flag()
TEXT = Text()
PATH = FilePath()
VERBATIM = Verbatim()
THREADS = Integer(0, MAX_THREADS, words={AUTO: AUTO})
