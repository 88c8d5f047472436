"""How numbers, sums and users' names are written in C and MATLAB."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from .equations import Sum

WIDTH = 80  # of a line's own text, before its indentation
LONGEST_IDENTIFIER = 40  # with a prefix, it stays within the 63 characters that C99 tells apart


@dataclass(frozen=True)
class Syntax:
    """What differs between the languages in an expression."""

    subscript: str  #: such as "{}[{}]"
    origin: int  #: the index of a first entry
    continuation: str  #: what ends a line that goes on
    single: bool = False

    def number(self, value: float) -> str:
        """The shortest text that reads back as the same number."""
        return f"{np.float32(value)!s}f" if self.single else repr(float(value))

    def entry(self, signal: str, index: int) -> str:
        return self.subscript.format(signal, index + self.origin)

    def expression(self, row: Sum) -> str:
        parts = [(term.factor, self.entry(term.signal, term.entry)) for term in row.terms]
        if row.constant or not parts:
            parts.append((row.constant, ""))
        words = []
        for factor, name in parts:
            size = "" if name and abs(factor) == 1 else self.number(abs(factor))
            words.append(("- " if factor < 0 else "+ ") + " * ".join(filter(None, (size, name))))
        words[0] = words[0].removeprefix("+ ").replace("- ", "-")
        return self._wrapped(words)

    def numbers(self, values: Iterable[float]) -> str:
        return self.listed(map(self.number, values))

    def listed(self, items: Iterable[object]) -> str:
        return self._wrapped([f"{item}," for item in items]).removesuffix(",")

    def _wrapped(self, words: list[str]) -> str:
        lines = words[:1]
        for word in words[1:]:
            if len(lines[-1]) + len(word) < WIDTH:
                lines[-1] += f" {word}"
            else:
                lines.append(word)
        return f"{self.continuation}\n    ".join(lines)


def comment(text: str) -> str:
    """Text that stays within one line of a comment, in either language."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    # A space parts what would open or close a comment, or begin a trigraph.
    text = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", text)
    return text.rstrip("\\ ")  # a last backslash would join the next line


def identifiers(names: Sequence[str]) -> list[str]:
    """Distinct words of ASCII capitals, digits and underscores, to follow a prefix."""
    words: list[str] = []
    for name in names:
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        word = "_".join(re.findall("[A-Za-z0-9]+", plain))[:LONGEST_IDENTIFIER].upper()
        while not word or word in words:
            word = f"{word}_{len(words)}".lstrip("_")
        words.append(word)
    return words
