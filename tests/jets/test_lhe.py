"""Les Houches files: any layout of the tags, banners that are not XML, and damage."""

import gzip
import tracemalloc

import pytest

pytest.importorskip("fastjet")

from recolab.errors import InputError
from recolab.jets import read
from recolab.jets.readers import lhe_markup
from recolab.sources.reading import ReadLog

INIT = "<init>\n2212 2212 6500 6500 0 0 0 0 3 1\n1 0 1 1\n</init>\n"
PTS = [10, 20, 30, 40]


def event(pt, announced=2):
    """Two gluons of this pT, which is also the weight."""
    rows = [f"21 1 0 0 501 502 {px} 0 0 {pt} 0 0 9\n" for px in (pt, -pt)]
    weights = f"<rwgt>\n<wgt id='up'> {2 * pt} </wgt>\n</rwgt>\n"
    return f"<event>\n{announced} 1 {pt} 100 0.007 0.1\n{''.join(rows)}{weights}</event>\n"


def document(banner="", events=None):
    body = "".join(events or map(event, PTS))
    return f'<LesHouchesEvents version="3.0">\n{banner}{INIT}{body}</LesHouchesEvents>\n'


def read_text(folder, text, **settings):
    (folder / "a.lhe").write_bytes(text.encode("latin-1"))
    return read(folder / "a.lhe", **settings)


CLEAN = document()
SPELLINGS = {
    "tags on one line": CLEAN.replace(">\n<", "><"),
    "a tag over two lines": CLEAN.replace("<event>", '<event\n npLO=" -1 "\n>'),
    "a closing tag with a space": CLEAN.replace("</event>", "</event >"),
    "an attribute without quotes": CLEAN.replace("<event>", "<event id=3>"),
    "events in comments": CLEAN.replace("<event>", f"<!--\n{event(99)}-->\n<event>"),
    "a comment among particles": CLEAN.replace("0.1\n", "0.1\n<!-- 7 -- 8 -->\n"),
    "a generator's own lines": CLEAN.replace("<rwgt>", "#pdf 21 21 x<1 & y\n<rwgt>"),
    "groups": CLEAN.replace("<event>", "<eventgroup><event>").replace(
        "</event>", "</event></eventgroup>"
    ),
    "two files in a row": document(events=map(event, PTS[:1])) + document("", map(event, PTS[1:])),
    "a declaration and CRLF": '<?xml version="1.0"?>\n' + CLEAN.replace("\n", "\r\n"),
    "raw marks in a banner": document("<header>\n 5 < pt & \x1b[1m caf\xe9 <a@b.c>\n</header>\n"),
    "tags that never close": document("<header>\n<MGRunCard>\n<slha>\n</header>\n"),
    "dashes in a comment": document("<!--\n ---- <event> -- \n-->\n"),
    "a comment left open": document("<header>\n<!-- banner\n</header>\n"),
    "an event in a banner": document(f"<header><![CDATA[{event(99)}]]>{event(98)}</header>\n"),
}


@pytest.mark.parametrize("lines", [1, 500])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_events(tmp_path, monkeypatch, spelling, lines):
    monkeypatch.setattr(lhe_markup, "LINES", lines)
    events = read_text(tmp_path, SPELLINGS[spelling], weight="up")
    assert events.particles.px.tolist() == [[pt, -pt] for pt in PTS]
    assert events.weights.tolist() == [2 * pt for pt in PTS]
    assert not events.read_log.remarks


@pytest.mark.parametrize(
    ("damaged", "cause"),
    [
        (event(20, announced=1), "more particles than the 1"),
        (event(20, announced=3), "does not have the particles"),
        (event(20).replace("</event>", ""), "cut off"),
        (event(20).replace("<event>", ""), "no opening tag"),
        (event(20).replace("-20", "-2&0"), "does not have the particles"),
        (event(20).replace("21 1 0", "21 1.5 0"), "no whole number"),
    ],
)
def test_damage_spoils_only_its_own_event(tmp_path, damaged, cause):
    text = document(events=[event(10), damaged, event(30)])
    with pytest.raises(InputError, match=f"event 1 .*{cause}"):
        read_text(tmp_path, text)
    assert read_text(tmp_path, text, skip_bad_events=True).weights.tolist() == [10, 30]


@pytest.mark.parametrize("packed", [False, True])
def test_a_file_cut_anywhere_keeps_its_whole_events_and_says_so(tmp_path, packed):
    file = tmp_path / ("a.lhe.gz" if packed else "a.lhe")
    for length in range(CLEAN.index("<event>"), len(CLEAN) - 1, 3):
        text, log = CLEAN[:length].encode(), ReadLog()
        file.write_bytes(gzip.compress(text)[:-8] if packed else text)
        faults = [each.fault for each in lhe_markup.event_elements(file, log, False)]
        # Of an archive, a last line with no end is lost too.
        assert faults.count("") in (text.count(b"</event>"), text.count(b"</event>\n"))
        assert log.remarks or "cut off" in faults[-1]


def test_entities_are_not_expanded(tmp_path):
    (tmp_path / "pt.txt").write_text("20")
    for definition in ('"20"', f'SYSTEM "{tmp_path / "pt.txt"}"'):
        text = f"<!DOCTYPE LesHouchesEvents [<!ENTITY pt {definition}>]>\n" + CLEAN
        events = read_text(tmp_path, text.replace("502 20 ", "502 &pt; "), skip_bad_events=True)
        assert events.weights.tolist() == [10, 30, 40]


def test_memory_does_not_grow_with_the_file(tmp_path):
    file = tmp_path / "a.lhe"
    file.write_text(document("<!--\n" + "a long banner\n" * 50_000 + "-->\n", [event(10)] * 5000))
    tracemalloc.start()
    try:
        count = sum(1 for _ in lhe_markup.event_elements(file, ReadLog(), True))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert count == 5000
    assert peak < file.stat().st_size / 3


def test_a_file_with_no_outgoing_particle_is_refused(tmp_path):
    with pytest.raises(InputError, match="no event has a final state"):
        read_text(tmp_path, CLEAN.replace("21 1 0", "21 2 0"))
