"""TMX translation memories, read one unit at a time."""

import logging
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

from lxml import etree

from flax_topicmt.corpus.example import Example
from flax_topicmt.corpus.files import File
from flax_topicmt.corpus.lines import too_long
from flax_topicmt.corpus.names import find_fields, language_matches
from flax_topicmt.corpus.records import BrokenRecord, Reading, one_line, split_labels
from flax_topicmt.errors import InputError

log = logging.getLogger(__name__)

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"

# Formatting that means something only to the tool that wrote it: RTF's groups, and memoQ's "{}".
PRIVATE_CODE = re.compile(r"\{\\.*|\{?\}", re.DOTALL)
# Trados leaves every <ph> empty. NUL marks its place, as XML cannot hold one.
SPACED_LETTER = r"[^\W\u3040-\u9fff]"
GAP_BETWEEN_WORDS = re.compile(rf"({SPACED_LETTER}|[.,:;!?])\0+(?={SPACED_LETTER})")
GAP = re.compile(r"(?<= )\0[\0 ]*|\0")

Element = Any


class Languages:
    """Finds the pair's languages among each unit's."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.wanted = (reading.data.source, reading.data.target)[: len(reading.required)]
        if not all(self.wanted):
            raise InputError(
                f"{reading.file} can hold many languages. "
                "Choose two with --config.data.source and --config.data.target."
            )
        # Each code in the file, numbered in order of appearance.
        self.seen: dict[str, int] = {}
        self.warned: set[str] = set()
        self.found = False
        self.positions = lru_cache(maxsize=256)(self._positions)

    def _positions(self, codes: tuple[str, ...]) -> list[int | None]:
        for code in codes:
            self.seen.setdefault(code.lower(), len(self.seen))
        positions = [self._position(codes, field) for field in self.reading.required]
        self.found |= None not in positions
        return positions

    def _position(self, codes: tuple[str, ...], field: str) -> int | None:
        data = self.reading.data
        wanted, other = (data.source, data.target)[:: 1 if field == "source" else -1]
        matches = language_matches(codes, wanted, other)
        best = min(matches, key=lambda index: self.seen[codes[index].lower()], default=None)
        variants = sorted({codes[index].lower() for index in matches})
        if best is not None and len(variants) > 1 and field not in self.warned:
            self.warned.add(field)
            log.warning(
                "%s has %s in one unit, and %s is used. Choose with --config.data.%s.",
                *(self.reading.file, " and ".join(variants), codes[best], field),
            )
        return best

    def report_absence(self) -> None:
        """Pairs may come from other files, but input with nothing to translate is an error."""
        if self.seen and not self.found:
            message = (
                f"{self.reading.file} has no unit in {' and '.join(self.wanted)}. "
                f"Its languages are {', '.join(self.seen)}."
            )
            if not self.reading.pairs:
                raise InputError(message)
            log.warning("%s", message)


def read_tmx(reading: Reading) -> Iterator[Example]:
    """One example for each unit, but for pairs only if it has both languages."""
    languages = Languages(reading)
    fields_of = lru_cache(maxsize=256)(partial(_property_fields, reading))
    for number, unit in _units(reading.file):
        variants: list[Element] = []
        properties: list[Element] = []
        for child in unit.iterchildren("{*}tuv", "{*}prop"):
            (variants if child.tag.endswith("tuv") else properties).append(child)
        # TMX 1.1 has "lang".
        codes = tuple([variant.get(XML_LANG) or variant.get("lang", "") for variant in variants])
        positions = languages.positions(codes)
        if None in positions and reading.pairs:
            reading.left_out[f"a TMX unit without {languages.wanted[positions.index(None)]}"] += 1
            continue
        try:
            sides = ["" if index is None else _segment(variants[index]) for index in positions]
        except BrokenRecord as error:
            reading.broken(_place(number, unit), str(error))
            continue
        if max(map(len, sides)) > reading.data.line_limit:
            raise InputError(too_long(f"{reading.file}, {_place(number, unit)}", reading.data))
        target = sides[1] if reading.pairs else ""
        yield Example(sides[0], target, *_topic(properties, fields_of))
    languages.report_absence()


def _units(file: File) -> Iterator[tuple[int, Element]]:
    """Each unit with its number. Neither the DTD nor any entity is loaded."""
    parser = etree.XMLPullParser(
        tag="{*}tu",
        resolve_entities=False,
        load_dtd=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    number = 0
    try:
        for block in file.blocks():
            parser.feed(block)
            # lxml raises nothing for an undeclared entity, though the parser stops at it.
            for fault in parser.feed_error_log.filter_from_fatals():
                raise _not_xml(file, fault.message, fault.line, fault.column)
            unit = None
            for _, unit in parser.read_events():
                number += 1
                yield number, unit
                unit.clear(keep_tail=True)
            while unit is not None and unit.getprevious() is not None:
                del unit.getparent()[0]
        root = etree.QName(parser.close()).localname
    except etree.XMLSyntaxError as error:
        raise _not_xml(file, error.msg.rsplit(", line ", 1)[0], *error.position) from None
    if root != "tmx":
        raise InputError(f"{file} is not TMX: its root is <{root}>. Export it as TMX.")


def _not_xml(file: File, cause: str, line: int, column: int) -> InputError:
    return InputError(
        f"{file}, line {max(line, 1)}, column {max(column, 1)}: not well-formed XML "
        f"({one_line(cause)}). Mend it, or export it again."
    )


def _segment(variant: Element) -> str:
    """The text, with the native code of <bpt>, <ept>, <it> and <ph> in place."""
    segment = next(variant.iterchildren("{*}seg"), None)
    if segment is None:
        raise BrokenRecord("a <tuv> has no <seg>.")
    if len(segment) == 0:
        return one_line(segment.text or "")
    for entity in segment.iter(etree.Entity):
        raise BrokenRecord(
            f"the entity {entity.text} is not expanded. Write its text in its place."
        )
    return one_line(GAP.sub("", GAP_BETWEEN_WORDS.sub(r"\1 ", _inline_text(segment))))


def _inline_text(element: Element) -> str:
    inner = (_inline_text(child) + (child.tail or "") for child in element)
    text, name = (element.text or "") + "".join(inner), element.tag.rpartition("}")[2]
    if name in ("bpt", "ept", "it", "ut") and PRIVATE_CODE.fullmatch(text):
        return ""
    return text or "\0" * (name == "ph")


def _topic(
    properties: list[Element], fields_of: Callable[[str], set[str]]
) -> tuple[str, tuple[str, ...]]:
    """The unit's document and labels."""
    document, labels = "", ""
    for element in properties:
        fields = fields_of(element.get("type", ""))
        if "document" in fields:
            document = one_line(element.text or "")
        if "labels" in fields:
            labels += f",{element.text or ''}"
    return document, split_labels(labels)


def _property_fields(reading: Reading, kind: str) -> set[str]:
    """Tools put "x-" before their own types. Trados has "x-Name:Kind" and "Att::Name"."""
    names = (kind, re.sub(r"^(x-|att::|txt::)|:\w+$", "", kind.lower()))
    return {field for name in names for field in find_fields([name], reading.data, "")}


def _place(number: int, unit: Element) -> str:
    tuid = f", tuid {unit.get('tuid')!r}" if unit.get("tuid") else ""
    return f"unit {number} (line {unit.sourceline}{tuid})"
