import numpy as np
import pytest

from rlcompose.environment import userFiles
from rlcompose.environment.userFiles import asNumbers, openText, readTable
from rlcompose.errors import BadInput


@pytest.fixture
def read(tmp_path):
    def readText(text, encoding="utf-8", keep=bool):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return readTable(tmp_path / "t.csv", lambda cells: "time" in cells, "a time", keep)

    return readText


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding, ending):
    (tmp_path / "t").write_bytes(f"a é{ending}b{ending}".encode(encoding))
    with openText(tmp_path / "t") as stream:
        assert list(stream) == ["a é\n", "b\n"]


@pytest.mark.parametrize(
    ("data", "message"), [(None, "cannot read"), (b"a" * 20000 + b"\xe9,", "UTF-8"), (b"PK\3\4\0\0", "not a text")]
)
def test_what_is_not_text_is_refused(tmp_path, data, message):
    if data:
        (tmp_path / "t").write_bytes(data)
    with pytest.raises(BadInput, match=message), openText(tmp_path / "t") as text:
        text.read()


@pytest.mark.parametrize("mark", [",", ";", "\t", "|", " ", " , "])
def test_the_header_and_separator_are_found_under_titles(read, mark, monkeypatch):
    monkeypatch.setattr(userFiles, "ROWS_AT_ONCE", 2)
    table = read('A "title\n\ntime~a~b\n1~007~x\n~~\n\ntime~a~b\n2~NA\n3~4~"y,\nz"\n4~5~6'.replace("~", mark))
    assert table.to_dict("split") == {
        "index": [4, 8, 9, 10],
        "columns": ["time", "a", "b"],
        "data": [["1", "007", "x"], ["2", "NA", ""], ["3", "4", "y,\nz"], ["4", "5", "6"]],
    }


@pytest.mark.parametrize("text", ["time,a\n1,2,\n3,4,\n", "time,a,\n1,2,\n3,4\n", ",time,a\n0,1,2\n1,3,4\n"])
def test_unnamed_columns_are_left_out(read, text):
    assert read(text).to_numpy().tolist() == [["1", "2"], ["3", "4"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,a,b\n1,2,3\n1,2,5,3\n", "line 3: 4 cells"),
        ("time,a,b\n1,2,5,3\n1,2,5,3\n", "line 2: 4 cells"),
        ("time,a,b\n1,2,3\n1,2,5,\n", "line 3: 4 cells"),
        ("time,a,b\n1,2,5,\n1,2,3\n", "line 2: 4 cells"),
        ("time,a,b,\n1,2,3,\n1,2,5,3\n", "line 3: 4 cells"),
        ('time,a\n1,2\n2,"3\n4,5\n', "line 3.*quote"),
        ("time,time\n1,2\n", "two columns"),
        ("time,a\n", "no rows"),
        ("1,2\n", "no header"),
        ("", "no header"),
    ],
)
def test_a_broken_table_is_refused_even_where_the_fault_is_in_a_column_left_out(read, text, message):
    with pytest.raises(BadInput, match=message):
        read(text, keep=lambda name: name == "time")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1.5|-|−2|1e3||N/A|+4", [1.5, np.nan, -2, 1000, np.nan, np.nan, 4]),
        ("-85,5|1,234|3", [-85.5, 1.234, 3]),
        ("1,234|2.5|1,234,567.5", [1234, 2.5, 1234567.5]),
        ("1.234,5|1 234,5|2", [1234.5, 1234.5, 2]),
    ],
)
def test_numbers_are_read_in_the_spelling_of_their_column(read, cells, expected):
    table = read("time\ta\n" + "".join(f"0\t{cell}\n" for cell in cells.split("|")))
    np.testing.assert_array_equal(asNumbers(table["a"]), expected)


def test_an_unclear_comma_is_refused_unless_something_settles_it(read):
    column = read("time\ta\n0\t7\n0\t1,234\n")["a"]
    with pytest.raises(BadInput, match=r"line 3: a is '1,234'.*thousands"):
        asNumbers(column)
    assert asNumbers(column, small=True).tolist() == [7, 1.234]
    assert asNumbers(read("time;a\n0;1,234\n")["a"]).tolist() == [1.234]


@pytest.mark.parametrize(
    "text", ["time;a\n500;-70,5\n1.000;3\n", "time;a\n500;1\n1.000;3\n", "time|a\n5|0,5\n1.000|3\n"]
)
def test_an_unclear_point_is_refused_where_commas_may_mark_decimals(read, text):
    with pytest.raises(BadInput, match=r"line 3: time is '1\.000'.*thousands"):
        asNumbers(read(text)["time"])
    assert asNumbers(read(text)["time"], small=True).iloc[1] == 1


@pytest.mark.parametrize(
    ("rows", "expected"),
    [("0.500;2,5", 1), ("1.25;2,5", 1), ("500;2.5", 1), ("1.000.000;2,5", 1000), ("2,5;1", 1000)],
)
def test_other_cells_settle_an_unclear_point(read, rows, expected):
    assert asNumbers(read(f"time;a\n1.000;1\n{rows}\n")["time"]).iloc[0] == expected


@pytest.mark.parametrize("cell", ["abc", "inf", "1.2.3"])
def test_text_among_numbers_is_refused_or_a_gap_on_request(read, cell):
    column = read(f"time,a\n0,1\n0,{cell}\n")["a"]
    with pytest.raises(BadInput, match=r"t\.csv, line 3"):
        asNumbers(column)
    np.testing.assert_array_equal(asNumbers(column, lenient=True), [1, np.nan])
