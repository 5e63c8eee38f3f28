"""Files as people save them give the clean file's records, or a message that names the cause."""

import csv
import io
import json
import random
from datetime import datetime

import pytest

from longhold import InvalidInput
from longhold.adapters.transfer import json_values
from longhold.adapters.transfer.record_files import Dialect, read_rows
from longhold.domain.model.records import RowReader

CSV = """id,text,importance,tags,tier,created_at,zip
1,"Café, ""noir""
twice",0.8,"a,b",long_term,2026-05-01,007
2,tea,,,,,
"""
FIRST = {"id": "1", "text": 'Café, "noir"\ntwice', "importance": 0.8, "tags": ["a", "b"], "tier": "long_term"}
RECORDS = [FIRST | {"created_at": "2026-05-01", "metadata": {"zip": "007"}}, {"id": "2", "text": "tea"}]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


def read(content, format, reader=None, **dialect):
    data = content if isinstance(content, bytes) else content.encode()
    reader, rows = reader or RowReader(), read_rows(io.BytesIO(data), Dialect(format, **dialect))
    records = []
    for place, row in rows:
        try:
            records.append(reader.record(row))
        except InvalidInput as error:
            raise InvalidInput(f"{place}: {error}") from None
    return records


def with_delimiter(delimiter):
    csv.writer(out := io.StringIO(), delimiter=delimiter).writerows(csv.reader(io.StringIO(CSV)))
    return out.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        "\n,,,\n" + CSV.replace("007\n", "007\n\n,,,,,,\n") + "\n\n",
        CSV.replace("id,text,importance", " ID , Text ,IMPORTANCE").replace("created_at", "Created At"),
        CSV.replace("long_term", "Long term").replace("0.8", "80%"),
        CSV.replace('"a,b"', '"[""a"", ""b""]"'),
        CSV + CSV.splitlines()[0],
        with_delimiter(";").replace("0.8", "0,8"),
        with_delimiter("\t"),
    ],
)
def test_csv_as_people_save_it(content):
    assert read(content, "csv") == RECORDS


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n"),
        LINES.rstrip().replace('"id": "1"', '"Id": 1'),
        LINES.replace('"text": "tea"', '"text": "tea", "session": null, "expires_at": ""'),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
    ],
)
def test_json_as_people_save_it(content):
    assert read(content, "json") == read(content, "jsonl") == RECORDS


@pytest.mark.parametrize(
    ("content", "format", "message"),
    [
        (CSV.replace("2,tea", "2,tea, 1"), "csv", "line 4: it has 8 cells"),
        (CSV + "Total: 2\n", "csv", "line 5: it has 1 cell"),
        ("My notes\n" + CSV, "csv", "header must come first"),
        (CSV + '3,"open,,,,,\n4,x,,,,,\n', "csv", "line 5: a quote is never closed"),
        (CSV.replace("2026-05-01", "01/05/2026"), "csv", "line 2: created_at '01/05/2026'.*date format"),
        (CSV.replace("2026-05-01", "1701011200000"), "csv", "not an ISO 8601 time"),
        (CSV.replace("zip", "Text"), "csv", "both stand for text"),
        (CSV.replace("zip", "id"), "csv", "two columns are named 'id'"),
        (CSV.replace("text", "note"), "csv", "line 2: .*'note'.*give the text column"),
        (CSV.encode("cp1252"), "csv", "not UTF-8"),
        ("text\ntea\n".encode("utf-16-le"), "csv", "not UTF-8"),
        (LINES.encode("utf-16"), "jsonl", "not UTF-8"),
        (LINES + '{"text": "a" "id": 1}\n' + LINES, "jsonl", "line 3: not valid JSON"),
        (LINES + '{"text": "a", "text": "b"}', "jsonl", "line 3: the key 'text' is there twice"),
        (json.dumps(RECORDS)[:-1], "json", "not the end of the file"),
        ("[" * 100_000, "json", "line 1"),
        (LINES, "parquet", "cannot be read as Parquet"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_file_that_cannot_be_read_safely_is_refused_with_the_cause(content, format, message):
    with pytest.raises(InvalidInput, match=message):
        read(content, format)


def test_options_settle_what_a_file_leaves_open():
    content = CSV.replace("2026-05-01", "01/05/2026").replace("text", "note").encode("cp1252")
    [first, _] = read(content, "csv", RowReader("Note", date_format="%d/%m/%Y"), encoding="cp1252")
    assert first == RECORDS[0] | {"created_at": datetime(2026, 5, 1)}


@pytest.mark.parametrize("seed", range(40))
def test_json_streams_as_it_parses_whole_wherever_the_chunks_end(monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(json_values, "CHUNK", chance.randint(1, 30))
    pieces = ['],[{"\\\n', "🙂", -1.5e-7, 12345, True, None, [], {"a": [{}]}]
    values = [{"k": chance.choices(pieces, k=chance.randint(0, 4))} for _ in range(chance.randint(0, 6))]
    is_array = chance.random() < 0.5
    text, lines = "[" * is_array, []
    for number, value in enumerate(values):
        text += "," * (is_array and number > 0) + chance.choice(["", " ", "\n", "\n\n"])
        lines.append(text.count("\n") + 1)
        text += json.dumps(value, indent=chance.choice([None, 1]))
    text += "]" * is_array
    assert list(json_values.json_values(io.StringIO(text))) == list(zip(lines, values, strict=True))
    if text:
        with pytest.raises(InvalidInput):
            list(json_values.json_values(io.StringIO(text[:-1])))
