"""CSV as spreadsheets and scripts save it."""

import pytest

from memindex.errors import InputError
from memindex.files.records.csv import csv_records

BODY = 'id,text\n1,"a, ""b""\nc"\n2,é\n'


def rows(file):
    return [{name.lower(): cell for name, cell in row.items()} for _, row in csv_records(file)]


@pytest.mark.parametrize(
    "data",
    [
        BODY,
        '\ufeffID;Text\r\n1;"a, ""b""\r\nc"\r\n2;é\r\n;\r\n',
        'sep=;\n"id";"text";\n1;"a, ""b""\nc";\n2;é;',
        '\nid\ttext\n1\t"a, ""b""\nc"\n\n2\té\n',
        'id;text;"x, y, z, w"\n1;"a, ""b""\nc";\n2;é;\n',
        'id, text\n1, "a, ""b""\nc"\n2, é\n',
        "Answers of the model\n\n" + BODY,
        '"Run 3, seed 1",\nExported today,\n,\n' + BODY,
        "# made by a script, with seed 1\n#\n" + BODY,
    ],
)
def test_as_people_save_it(data, save):
    found = [(row["id"], row["text"]) for row in rows(save(data, "a.csv"))]
    assert found == [("1", 'a, "b"\nc'), ("2", "é")]


@pytest.mark.parametrize("header", ["text", "Text"])
@pytest.mark.parametrize("count", [1, 300])
def test_one_column(header, count, save):
    texts = ["one", "# two", "three, four", "five\nsix"] * count
    data = f"{header}\n" + 'one\n# two\n"three, four"\n"five\nsix"\n' * count
    assert [row["text"] for row in rows(save(data, "a.csv"))] == texts


def test_no_column_hides_another(save):
    assert rows(save("#,text,text\n1,a,b\n", "a.csv")) == [{"#": "1", "text": "a", "text_2": "b"}]


@pytest.mark.parametrize("row", ["2,unquoted, comma", '2,"never closed', "2\r,cut by a return"])
def test_a_bad_row_is_named(row, save):
    with pytest.raises(InputError, match=r"a\.csv, row 1"):
        rows(save(f"id,text\n1,a\n{row}\n", "a.csv"))


def test_a_title_that_could_be_a_header_is_mentioned(save):
    with pytest.raises(InputError, match="a title above the header"):
        rows(save("results\n" + BODY, "a.csv"))


def test_too_many_columns(save):
    with pytest.raises(InputError, match="65,536 columns"):
        rows(save("text" + ",c" * 70_000 + "\nhello" + ",a" * 70_000, "a.csv"))
