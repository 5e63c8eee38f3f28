"""Files as people save them give the clean file's records, or a message that names the cause."""

import csv
import io
import json
import random
from datetime import UTC, datetime

import pytest

from longhold import InvalidInput
from longhold.adapters.transfer import json_values
from longhold.adapters.transfer.dates import with_dates
from longhold.adapters.transfer.record_files import Dialect, read_rows
from longhold.domain.model.records import RowReader
from longhold.domain.model.times import to_datetime, to_microseconds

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
    for place, row in with_dates(rows, reader.time_columns, reader.date_format):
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
        with_delimiter("\t").encode("utf-16"),
        "Team notes\n\n" + CSV,
        "Memory\nExported,2026-05-01\n" + CSV,
        "sep=:\n" + with_delimiter(":"),
        "```csv\n" + CSV + "```\n",
        CSV.replace("tea,,,,,", "tea"),
        CSV.replace("text", "Content"),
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
        LINES.encode("utf-16"),
        LINES.replace('"text"', '"content"', 1).replace('"text"', '"memory"'),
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
        (CSV + "Total: 2\n", "csv", "line 5: no text"),
        ("My notes\n" + CSV.replace("text", "note"), "csv", "header must name the text column"),
        ("type,body\ntext,hello\nimage,cat\n", "csv", "line 2: no text"),
        ("text,content\n,tea\n", "csv", "line 2: no text"),
        (CSV + '3,"open,,,,,\n4,x,,,,,\n', "csv", "line 5: a quote is never closed"),
        (CSV.replace("2026-05-01", "01/05/2026"), "csv", "line 2: created_at '01/05/2026' fits both.*format"),
        ("text,created_at\na,14/03/2025\nb,03/14/2025", "csv", "line 3: .*another order"),
        ("text,created_at\na,14/03/25", "csv", "fits both day first and year first"),
        *(
            (f"text,created_at\na,{time}", "csv", "not a whole date")
            for time in ("45730", "March 2025", "3 March", "3 Mar 2025 10:00 CST", "31/02/2025", "03 04 2025")
        ),
        (CSV.replace("zip", "Text"), "csv", "both stand for text"),
        (CSV.replace("zip", "id"), "csv", "two columns are named 'id'"),
        (CSV.replace("text", "note"), "csv", "line 2: .*'note'.*give the text column"),
        (CSV.encode("cp1252"), "csv", "not UTF-8"),
        ("text\ntea\n".encode("utf-16-le"), "csv", "not UTF-8"),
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


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["March 3, 2025", "3 Mar 2025", "2025/03/03", "20250303", "03/03/2025"], [(3, 3)] * 5),
        (["1741000000", "1741000000000", "Mon Mar 03 2025 12:06:40 GMT+0100"], [(3, 3, 11, 6, 40)] * 3),
        (
            ["03/04/2025", "2025-01-02", "03/14/2025", "3/5/25 2:30 PM"],
            [(3, 4), (1, 2), (3, 14), (3, 5, 14, 30)],
        ),
        (["2025-03-03 +05:30", "2025-03-02 6:30 PM UTC"], [(3, 2, 18, 30)] * 2),
        (["03.04.2025", "14.03.2025 08:00", "01.02.2025"], [(4, 3), (3, 14, 8), (2, 1)]),
    ],
)
def test_dates_as_people_write_them(written, meant):
    records = read("text;created_at\n" + "".join(f"a;{time}\n" for time in written), "csv")
    times = [to_datetime(to_microseconds(record["created_at"], "")) for record in records]
    assert times == [datetime(2025, *each, tzinfo=UTC) for each in meant]


@pytest.mark.parametrize("seed", range(40))
def test_a_large_object_comes_in_pieces_wherever_the_chunks_end(monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(json_values, "CHUNK", chance.randint(1, 9))
    items = chance.choices([-1.5e-7, 12345, {"a": ["]"]}, None], k=chance.randint(1, 5))
    text = json.dumps({"count": 12345.5e20, "results": items, "next": None}, indent=chance.choice([None, 1]))
    for key, expected in (("results", [{"results": [item]} for item in items]), ("", [json.loads(text)])):
        values = json_values.json_values(io.StringIO(text), lambda own, _, key=key: own == key)
        assert [value for _, value in values] == expected
    with pytest.raises(InvalidInput):
        list(json_values.json_values(io.StringIO(text[: chance.randrange(1, len(text))]), lambda *_: True))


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
