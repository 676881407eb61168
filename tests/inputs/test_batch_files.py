"""`--each` reads JSON Lines, arrays and CSV as people save them."""

import json
from pathlib import Path

import pytest
from support.wheels import build_wheel

from capability import CapabilityError
from capability._cli.each.files import inputs
from capability._run.batch import LULL

TYPES = {"name": {"type": "string"}, "n": {"type": ["number", "null"]}, "ok": {"type": "boolean"}}
ZOE = [{"name": "Zoë", "n": 1.5}, {"name": "007", "n": 2}]


def read(name, data, form=None, types=TYPES):
    Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
    with Path(name).open("rb") as file:
        found = [input for _, input in inputs(file, form, lambda like: types) if input is not LULL]
    return [input.code if isinstance(input, CapabilityError) else input for input in found]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_every_form_gives_the_same_inputs(encoding, end):
    lines = "\n".join(json.dumps(item, ensure_ascii=False) for item in ZOE)
    for name, text in [
        ("in.jsonl", lines),
        ("in.json", lines + "\n"),
        ("in.json", json.dumps(ZOE)),
        ("in.txt", json.dumps(ZOE, indent=1)),
        ("in.json", f"[{lines.replace('}', '},')}\n]"),
        ("in.csv", "name,n\nZoë,1.5\n007,2\n"),
        ("IN.CSV", '\n name ;n;;\n"Zoë";1,5;;\n;;;\n007; 2 ;;'),
        ("in.csv", "sep=|\nname|n\nZoë|1.50\n007|+2\n"),
        ("in.csv", 'Name, N\n"Zoë", 1.5\n007, "2"\n'),
        ("in.tsv", "name\tn\nZoë\t1.5\n007\t2\n"),
    ]:
        assert read(name, text.replace("\n", end).encode(encoding)) == ZOE, text


def test_a_line_that_is_an_array_stays_one_input():
    assert read("in.jsonl", "[1, 2]\n") == [[1, 2]]
    assert read("in.json", "[1, 2]\n\n[3]\n") == [[1, 2], [3]]
    assert read("in.jsonl", "[1,\n[3]\n") == ["INVALID_JSON", [3]]
    assert read("in.jsonl", "[1, 2]\n", "array") == [1, 2]
    assert read("in.json", "[1, 2]\n", "lines") == [[1, 2]]


@pytest.mark.parametrize(
    ("name", "data", "code"),
    [
        ("in.jsonl", b'{"n": 1}\n"caf\xe9"\n{"n": 2}', "INVALID_TEXT"),
        ("in.json", '[{"n": 1}, {"a": 1, "a": 2}, {"n": 2}]', "INVALID_JSON"),
        pytest.param("in.json", '[{"n": 1},' + "[" * 10**5 + "]" * 10**5 + ',{"n": 2}]', "TOO_DEEP", id="deep"),
        ("in.csv", b"n\n1\n\xe9\n2", "INVALID_TEXT"),
        ("in.csv", 'n\n1\n"1,234"\n2', "INVALID_INPUT"),
        ("in.csv", "n;\n1;\n1.234;\n2;", "INVALID_INPUT"),
        ("in.csv", "n\n1\n5%\n2", "INVALID_INPUT"),
        ("in.csv", "n\n1\n3,4\n2", "INVALID_INPUT"),
        ("in.csv", 'n\n1\n"3"4\n2', "INVALID_INPUT"),
    ],
)
def test_a_bad_item_fails_alone(name, data, code):
    assert read(name, data) == [{"n": 1}, code, {"n": 2}]


@pytest.mark.parametrize(
    ("name", "data", "said"),
    [
        ("in.json", '[\n{"n": 1},\n{"n": 2', "line 3"),
        ("in.json", "[[1, 2], 3, 4], [5, 6]]", "Extra data"),
        ("in.csv", "zip\n12345\n", "zip:number or zip:text"),
        ("in.csv", "Orders\nname,n\na,1\n", "no title above"),
        ("in.csv", "name,name\na,b\n", "twice"),
    ],
)
def test_a_file_that_could_mean_two_things_runs_nothing(name, data, said):
    with pytest.raises(CapabilityError, match=said):
        read(name, data)


def test_a_total_is_not_an_input():
    rows = read("in.csv", "name,n\na,1.0\nTotal,2\nTotal,3", types=TYPES | {"n": {"type": "integer"}})
    assert repr(rows) == repr([{"name": "a", "n": 1}, {"name": "Total", "n": 2}, "INVALID_INPUT"])


def test_a_cell_is_text_unless_its_type_is_known():
    table = 'code,zip:text,size:number,tags:json,ok,n\n007,12345,1e3,"[1]",TRUE,\n'
    assert read("in.csv", table) == [{"code": "007", "zip": "12345", "size": 1000.0, "tags": [1], "ok": True}]


def test_the_tool_says_which_columns_are_numbers(cap, tmp_path):
    wheel = build_wheel(tmp_path, "kit", "def repeat(word: str, times: int):\n    return word * times")
    asked = "need", "repeat", "--package", wheel, "--symbol", "repeat", "--approve", "--each", "-", "--each-as", "csv"
    done = cap(*asked, stdin="times,word\n2,3.10\nmany,a\n3,7\n")
    items = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(item["line"], item.get("result")) for item in items] == [(2, "3.103.10"), (3, None), (4, "777")]


def test_odd_items_among_the_first_do_not_end_a_batch(cap):
    odd = [
        '{"text": "cut \\ud83d"}',
        '{"text": ' + "[" * 150 + "]" * 150 + "}",
        "[" * 500 + "]" * 500,
        '{"\\ud83d": 1}',
    ]
    done = cap("need", "slugify text", "--no-acquire", "--each", "-", stdin="\n".join([*odd, '{"text": "A"}', *odd]))
    assert [json.loads(line)["status"] for line in done.stdout.splitlines()] == [
        *["failed"] * 4,
        "executed",
        *["failed"] * 4,
    ]
