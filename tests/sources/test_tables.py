import contextlib

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recolab.errors import InputError
from recolab.sources.headings import IN_MM
from recolab.sources.number_lists import read_number_list
from recolab.sources.tables import Column, read_table

COLUMNS = [Column("event"), Column("x"), Column("note", numeric=False, required=False)]


def read(folder, content):
    (folder / "table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(folder / "table.csv", COLUMNS)


@pytest.mark.parametrize(
    "text",
    [
        "event,x\n1,2.5\n3,-4\n",
        "\ufeffEvent;X\r\n1;2,5\r\n3;-4\r\n",
        "Run 7, cleaned\n\nx\tother\tEVENT\n2.5\ta\t1\n\t\t\n-4\tb\t3",
        '"event","x"\n"1","2,5"\n\n"3","-4"\n\n',
        "  event   x\n      1   2.5\n      3  -4.0\n",
        "# event, x\n1, 2.5\n3, -4\n",
        "event,x\n1,2.5,\n3,-4,\n",
        "# event x\n1 2.5\n3 -4\n",
        "# event x\n0 1 2.5\n1 3 -4\n",
        '"event" "x"\n"1" 1 2.5\n"2" 3 -4\n',
        '"","event","x"\n"1",1,2.5\n"2",3,-4\n',
        "event,x\r1,2.5\r3,-4\r",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text).to_dict("list") == {"event": [1, 3], "x": [2.5, -4]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("event,y\n1,2\n", "no column x"),
        ("", "no column event, x"),
        ("event,x,X\n1,2,3\n", "two columns called 'x'"),
        ("title\nevent,x\n1,2\n\n2,five\n", "line 5: 'five' is not a number"),
        ("event,x\n1,2\x005\n", r"line 2: '2\\x005' is not a number"),
        ("event,x\n1,2\n3,4,5\n", "line 3: the row has more cells"),
        ("event,x\n1,2,5,7\n", "line 2: the row has more cells"),
        ("event;x\n1;1,234\n", "line 2: the comma in '1,234'"),
        ("event;x\n1;1.234\n2;7,5\n", "line 3: the comma in '7,5'"),
        ("event,x\n1,2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_table_names_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("word", ["NA", "NaN", "nan", "N/A", "#N/A", "NULL", "<NA>", "#DIV/0!"])
def test_words_for_a_missing_number(tmp_path, word):
    assert read(tmp_path, f"event,x\n1,{word}\n2,3\n")["x"].isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("heading", "mm"),
    [("x(mm)", 2), ("X [cm]", 20), ("x_m", 2e3), ("x (µm)", 2e-3), ("x.cm.", 20), ("x/cm", 20)],
)
@pytest.mark.parametrize("separator", ", ")
def test_a_unit_in_a_heading_is_converted(tmp_path, heading, mm, separator):
    (tmp_path / "t.csv").write_text(f"{heading},x_err\n2,9\n".replace(",", separator), "utf-8")
    assert read_table(tmp_path / "t.csv", [Column("x", units=IN_MM)])["x"].tolist() == [mm]


def test_an_unknown_unit_is_refused():
    with pytest.raises(InputError, match=r"'z \(buckets\)', and the unit of z must be one of mm"):
        read_table(pd.DataFrame({"z (buckets)": [1]}), [Column("z", units=IN_MM)])


def test_text_stays_text(tmp_path):
    assert read(tmp_path, "event,x,note\n1,1,007\n2,1,NA\n3,1,\n")["note"].tolist() == [
        "007",
        "NA",
        "",
    ]


@settings(max_examples=150)
@given(body=st.text('0123456789,;."\n\t -ea', max_size=30), separator=st.sampled_from(",; "))
def test_any_text_gives_numbers_or_an_input_error(tmp_path_factory, body, separator):
    with contextlib.suppress(InputError):
        table = read(tmp_path_factory.getbasetemp(), f"event{separator}x\n{body}")
        assert all(dtype.kind in "iuf" for dtype in table.dtypes)


@pytest.mark.parametrize("first", ["n/a 2", "1,NaN", "#DIV/0!;2", "about 1 2", "1 2 start"])
def test_a_damaged_first_row_is_not_taken_for_a_title(tmp_path, first):
    columns, file = [Column("x"), Column("y")], tmp_path / "list.txt"
    file.write_text("Run 273\n# 1 2\n3 4\n")
    assert read_number_list(file, columns).to_numpy().tolist() == [[3, 4]]
    file.write_text(f"{first}\n3 4\n")
    with pytest.raises(InputError, match=r"line 1: .* is not 2 numbers"):
        read_number_list(file, columns)
