"""The events in a Les Houches file's XML, which generators seldom keep well-formed.

Banners hold a raw `<` or `&`, colour codes, tags that never close and `--` inside comments. An XML
parser stops at each of these, so a new one takes over just after the fault. Each starts inside an
element, where XML allows no DOCTYPE, so no entity is ever defined, expanded or fetched.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from recolab.errors import InputError
from recolab.sources.compression import UNREADABLE, open_compressed
from recolab.sources.reading import ReadLog

LINES = 500  # that the parser gets at a time
ROOT = "LesHouchesEvents"
CUT_OFF = "is cut off before its closing tag"
# A parser that stops inside a comment cannot resume there. Nothing stops it inside CDATA, which
# also streams, so comments become CDATA. One that a banner leaves open ends with the header.
REWRITTEN = {b"<!--": b"<![CDATA[", b"-->": b"]]>", b"</header>": b"]]></header>", b"<?": b" ?"}
CONTROLS = bytes(code for code in range(32) if not chr(code).isspace())
SPACES = b"\x0b\x0c\x1c\x1d\x1e\x1f"
ALLOWED = bytes.maketrans(CONTROLS + SPACES, b"?" * len(CONTROLS) + b" " * len(SPACES))
TAG = re.compile(rb"<(/?)(\w+)[^<>]*>?")


@dataclass(slots=True)
class EventElement:
    """The content of one `<event>`. Text comes in the pieces that the parser gave.

    Attributes:
        text: The text up to the first inner tag, less comments.
        weights: The text of each `<wgt>`, by its id.
        fault: If the event is damaged, a phrase such as "is cut off"; else "".
    """

    text: list[str] = field(default_factory=list)
    weights: dict[str, list[str]] = field(default_factory=dict)
    fault: str = ""


def event_elements(file: Path, log: ReadLog, named_weights: bool) -> Iterator[EventElement]:
    """Yield each `<event>` of a plain or compressed Les Houches file.

    A damaged or truncated event is yielded too, with its `fault` set.

    Args:
        file: The file.
        log: Gets a remark if the file has no closing tag.
        named_weights: Whether to fill each event's `weights`.

    Raises:
        InputError: If the file cannot be read, or is not Les Houches text.
    """
    markup, damage = _Markup(named_weights), None
    try:
        for block in _blocks(file):
            markup.feed(block)
            yield from markup.take()
    except UNREADABLE as error:
        damage = error
    if not markup.opened:
        not_lhe = f"is not Les Houches text in UTF-8: it has no <{ROOT}>"
        problem = f"cannot be read: {damage}" if damage else not_lhe
        raise InputError(f"{file} {problem}.")
    if damage or markup.event:
        yield EventElement(fault=CUT_OFF)
    elif markup.in_comment and not markup.closed:
        yield EventElement(fault="is cut off in a comment, or follows a <!-- that never closes")
    elif not markup.closed:
        log.remark(file, "has no closing tag, so events may be missing from its end")


def _blocks(file: Path) -> Iterator[str]:
    """Yield the text in blocks of whole lines, so that no mark of a comment is split."""
    with open_compressed(file) as stream:
        while True:
            lines: list[str] = []
            try:
                lines.extend(itertools.islice(stream, LINES))
            except UNREADABLE:
                yield "".join(lines)  # what came before the damage
                raise
            if not lines:
                return
            yield "".join(lines)


class _Markup:
    """Follows the tags of one file, through as many parsers as it takes."""

    def __init__(self, named_weights: bool) -> None:
        self.opened = self.closed = self.in_comment = False
        self.event: EventElement | None = None  # the one that is open
        self._named_weights, self._in_header = named_weights, False
        self._finished: list[EventElement] = []
        self._kept: list[str] | None = None  # where text goes, if it is wanted
        self._restart()

    def feed(self, text: str) -> None:
        """Parse the next block of text, and start a new parser after each fault."""
        block = text.encode().translate(ALLOWED)
        for old, new in REWRITTEN.items():
            block = block.replace(old, new)
        start = 0
        while True:
            try:
                self._parser.Parse(memoryview(block)[start:])
            except expat.ExpatError:
                fault = start + max(self._parser.ErrorByteIndex - self._fed, 0)
                start = self._pass_over(block, start, fault)
                self._restart()
            else:
                self._fed += len(block) - start
                return

    def take(self) -> list[EventElement]:
        """Return the events that have ended since the last call."""
        finished, self._finished = self._finished, []
        return finished

    def _restart(self) -> None:
        outermost = b"<file>"  # so that any text may follow, even several files in a row
        self._parser, self._fed = expat.ParserCreate("utf-8"), len(outermost)
        self._parser.Parse(outermost)
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.StartCdataSectionHandler = lambda: self._comment(True)
        self._parser.EndCdataSectionHandler = lambda: self._comment(False)
        self._comment(False)

    def _pass_over(self, block: bytes, start: int, fault: int) -> int:
        """Where to go on after a fault. A tag that the parser refuses still counts by its name."""
        tag = TAG.match(block, max(block.rfind(b"<", start, fault), start))
        if tag and b">" not in block[tag.start() : fault]:
            if tag[1]:
                self._end(tag[2].decode())
            else:
                self._start(tag[2].decode(), {})
            return tag.end()
        if self._kept is not None:
            self._kept.append("?")  # so that what is left of a number is not read as one
        return max(fault, start + 1)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if self._kept is not None:
            self._keep(None)
        if name == "wgt":
            if self._named_weights and self.event and "id" in attributes:
                self._keep(self.event.weights.setdefault(attributes["id"], []))
        elif name == "event" and not self._in_header:
            self._finish(CUT_OFF)
            self.event, self.closed = EventElement(), False
            self._keep(self.event.text)
        elif name == ROOT:
            self._finish(CUT_OFF)
            self.opened, self.closed = True, False
        elif name == "header":
            self._in_header = True

    def _end(self, name: str) -> None:
        if self._kept is not None:
            self._keep(None)
        if name == "wgt":
            return
        if name == "event" and not self._in_header:
            self.event = self.event or EventElement(fault="is damaged: it has no opening tag")
            self._finish(self.event.fault)
        elif name in ("header", "init"):  # an <event> still open was only mentioned in a banner
            self._in_header, self.event = False, None
        elif name == ROOT:
            self.closed = True

    def _finish(self, fault: str) -> None:
        if self.event:
            self.event.fault = fault
            self._finished.append(self.event)
            self.event = None

    def _comment(self, opens: bool) -> None:
        self.in_comment = opens
        self._keep(self._kept)

    def _keep(self, pieces: list[str] | None) -> None:
        self._kept = pieces
        handler = None if pieces is None or self.in_comment else pieces.append
        self._parser.CharacterDataHandler = handler
