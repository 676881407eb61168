import email
import email.policy
from pathlib import Path

import pytest

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
FILE = {"type": "string", "format": "binary"}


def taking(api, content, **operation):
    return api.define(requestBody={"required": True, "content": content}, **operation)


def fields(**properties):
    return {"type": "object", "properties": properties}


def parts(request):
    head = f"content-type: {request.headers['content-type']}\r\n\r\n".encode()
    message = email.message_from_bytes(head + request.body, policy=email.policy.HTTP)
    return [
        (
            part["content-disposition"].params["name"],
            part.get_filename(),
            part["content-type"],
            part.get_payload(decode=True),
        )
        for part in message.iter_parts()
    ]


def test_json_keeps_big_integers_null_and_text(api):
    request = taking(api, {"application/json": {}}).sent({"body": {"n": 2**64 + 1, "a": None, "é": b"\x00"}})
    assert request.body == '{"n":18446744073709551617,"a":null,"é":"AA=="}'.encode()
    assert api.sent({"body": None}).body == b"null"
    assert "$float" in api.refused({"body": float("nan")})


def test_an_optional_body_can_be_left_out(api):
    request = api.define(requestBody={"content": {"application/json": {}}}).sent({})
    assert (request.body, request.headers.get("content-type")) == (b"", None)


def test_form_fields_follow_their_encoding(api):
    encoding = {"deep": {"style": "deepObject"}, "csv": {"explode": False}}
    body = {"text": "a b+c", "object": {"a": 1}, "list": [1, 2], "deep": {"a": 1}, "csv": [1, 2], "none": None}
    request = taking(api, {FORM: {"encoding": encoding}}).sent({"body": body})
    assert request.body == b"text=a+b%2Bc&object=%7B%22a%22%3A1%7D&list=1&list=2&deep%5Ba%5D=1&csv=1,2"


def test_multipart_carries_files_objects_and_text(api):
    Path("owl.png").write_bytes(b"\x89PNG\r\n--")
    schema = fields(photos={"type": "array", "items": FILE}, coded={"type": "string", "format": "byte"}, notes=FILE)
    encoding = {"photos": {"contentType": "image/jpeg, image/png"}, "tags": {"explode": False}}
    body = {"photos": [{"$file": "owl.png"}, b"\xff"], "meta": {"a": 1}, "ok": True, "tags": ["a b", "c"]}
    body |= {"coded": b"\x00", "notes": "text"}
    assert parts(taking(api, {MULTIPART: {"schema": schema, "encoding": encoding}}).sent({"body": body})) == [
        ("photos", "owl.png", "image/png", b"\x89PNG\r\n--"),
        ("photos", "photos", "image/jpeg", b"\xff"),
        ("meta", None, "application/json", b'{"a":1}'),
        ("ok", None, None, b"true"),
        ("tags", None, None, b"a b,c"),
        ("coded", None, "application/octet-stream", b"AA=="),
        ("notes", "notes", "application/octet-stream", b"text"),
    ]


def test_a_field_name_cannot_add_a_header_to_its_part(api):
    request = taking(api, {MULTIPART: {}}).sent({"body": {'a"\r\nContent-Type: x/y': "1"}})
    assert parts(request) == [("a%22%0D%0AContent-Type: x/y", None, None, b"1")]


@pytest.mark.parametrize(
    ("media_type", "schema", "value", "label", "raw"),
    [
        ("text/plain", {"type": "string"}, "é\n", "text/plain", "é\n".encode()),
        ("text/csv; charset=iso-8859-1", {}, "é", "text/csv; charset=iso-8859-1", b"\xe9"),
        ("application/xml", fields(), "<a/>", "application/xml", b"<a/>"),
        ("application/octet-stream", FILE, b"\x00\xff", "application/octet-stream", b"\x00\xff"),
        ("application/json", FILE, b"[1]", "application/json", b"[1]"),
        ("application/x-ndjson", {}, [{"a": 1}, 2], "application/x-ndjson", b'{"a":1}\n2\n'),
        ("image/*", {}, {"$file": "owl.png"}, "image/png", b"png"),
        ("*/*", fields(), {"a": 1}, "application/json", b'{"a":1}'),
        ("*/*", {}, b"\xff", "application/octet-stream", b"\xff"),
    ],
)
def test_other_bodies(api, media_type, schema, value, label, raw):
    Path("owl.png").write_bytes(b"png")
    request = taking(api, {media_type: {"schema": schema}}).sent({"body": value})
    assert (request.headers["content-type"], request.body) == (label, raw)


def test_an_object_is_not_passed_off_as_xml(api):
    assert "body" in taking(api, {"application/xml": {"schema": fields()}}).refused({"body": {"a": 1}})


def test_the_value_picks_among_media_types(api):
    named = fields(name={"type": "string"}) | {"required": ["name"]}
    content = {name: {"schema": named} for name in ("application/xml", FORM, "application/json")}
    content |= {MULTIPART: {"schema": {"allOf": [named, fields(file=FILE)]}}, "application/pdf": {}}
    content |= {"application/json-patch+json": {"schema": {"type": "array"}}}
    taking(api, content)
    bodies = [{"name": "a"}, {"name": "a", "file": b"1"}, b"%PDF", []]
    labels = [api.sent({"body": body}).headers["content-type"].partition(";")[0] for body in bodies]
    assert labels == ["application/json", MULTIPART, "application/pdf", "application/json-patch+json"]
    assert api.refused({"body": {"name": 1.5}})
    assert api.refused({"body": "text"})


@pytest.mark.parametrize("input", [{"body": {"a": "x", "b": [1, 2]}}, {"a": "x", "b": [1, 2]}])
def test_swagger_form_fields_go_under_body_or_by_name(api, input):
    declared = [{"name": "a", "in": "formData", "type": "string", "required": True}]
    declared += [{"name": "b", "in": "formData", "type": "array", "items": {"type": "integer"}}]
    request = api.define(version="2.0", consumes=["application/json", FORM], parameters=declared).sent(input)
    assert (request.headers["content-type"], request.body) == (FORM, b"a=x&b=1,2")


def test_a_swagger_file_is_uploaded(api):
    api.define(version="2.0", parameters=[{"name": "f", "in": "formData", "type": "file"}])
    assert parts(api.sent({"body": {"f": b"\x00"}})) == [("f", "f", "application/octet-stream", b"\x00")]
