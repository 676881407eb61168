import pytest

VALUES = ["", "blue", ["blue", "black", "brown"], {"R": 100, "G": 200, "B": 150}]

# "Style Examples" in OpenAPI 3.1.2, for each of VALUES; None where the table has no entry.
# fmt: off
TABLE = [
    ("path", "matrix", False, ";color", ";color=blue", ";color=blue,black,brown", ";color=R,100,G,200,B,150"),
    ("path", "matrix", True, ";color", ";color=blue", ";color=blue;color=black;color=brown", ";R=100;G=200;B=150"),
    ("path", "label", False, ".", ".blue", ".blue,black,brown", ".R,100,G,200,B,150"),
    ("path", "label", True, ".", ".blue", ".blue.black.brown", ".R=100.G=200.B=150"),
    ("path", "simple", False, "", "blue", "blue,black,brown", "R,100,G,200,B,150"),
    ("path", "simple", True, "", "blue", "blue,black,brown", "R=100,G=200,B=150"),
    ("header", "simple", False, "", "blue", "blue,black,brown", "R,100,G,200,B,150"),
    ("header", "simple", True, "", "blue", "blue,black,brown", "R=100,G=200,B=150"),
    ("query", "form", False, "color=", "color=blue", "color=blue,black,brown", "color=R,100,G,200,B,150"),
    ("query", "form", True, "color=", "color=blue", "color=blue&color=black&color=brown", "R=100&G=200&B=150"),
    ("query", "spaceDelimited", False, None, None, "color=blue%20black%20brown", "color=R%20100%20G%20200%20B%20150"),
    ("query", "pipeDelimited", False, None, None, "color=blue%7Cblack%7Cbrown", "color=R%7C100%7CG%7C200%7CB%7C150"),
    ("query", "deepObject", True, None, None, None, "color%5BR%5D=100&color%5BG%5D=200&color%5BB%5D=150"),
    ("cookie", "form", False, "color=", "color=blue", "color=blue,black,brown", "color=R,100,G,200,B,150"),
    ("cookie", "form", True, "color=", "color=blue", "color=blue; color=black; color=brown", "R=100; G=200; B=150"),
]
# fmt: on


def parameter(name, location="query", **fields):
    return {"name": name, "in": location, "schema": {}, **fields}


@pytest.mark.parametrize("row", TABLE, ids=lambda row: "-".join(map(str, row[:3])))
def test_the_style_table(api, row):
    location, style, explode, *forms = row
    color = parameter("color", location, style=style, explode=explode)
    api.define("/x{color}" if location == "path" else "/x", "get", parameters=[color])
    for value, form in zip(VALUES, forms, strict=True):
        if form is not None:
            request = api.sent({"color": value})
            raw = {"path": request.target[2:], "query": request.target[3:], "header": request.headers.get("color")}
            assert raw.get(location, request.headers.get("cookie")) == form


@pytest.mark.parametrize(
    ("fields", "value", "query"),
    [
        ({}, "a b&c=d+e/é#", "?p=a%20b%26c%3Dd%2Be%2F%C3%A9%23"),
        ({"explode": False}, ["a,b", "c"], "?p=a%2Cb,c"),
        ({"allowReserved": True}, "a/b:c?d%2F%&e#", "?p=a/b:c?d%2F%25%26e%23"),
        ({"style": "deepObject"}, {"a": {"b": [True, 2]}}, "?p%5Ba%5D%5Bb%5D%5B0%5D=true&p%5Ba%5D%5Bb%5D%5B1%5D=2"),
        ({"style": "pipeDelimited", "explode": True}, [1, 2], "?p=1&p=2"),
        ({"content": {"application/json": {"schema": {}}}}, {"a": [1]}, "?p=%7B%22a%22%3A%5B1%5D%7D"),
        ({"content": {"text/plain": {}}}, "a b", "?p=a%20b"),
        ({"schema": {"type": "integer"}}, 2**70 + 1, "?p=1180591620717411303425"),
        ({"schema": {"type": "integer"}}, 5.0, "?p=5"),
        ({"schema": {"type": "string", "format": "byte"}}, b"\xfb\xff", "?p=%2B%2F8%3D"),
        ({}, None, ""),
        ({}, [], ""),
    ],
)
def test_query_values(api, fields, value, query):
    assert api.define("/x", "get", parameters=[parameter("p", **fields)]).sent({"p": value}).target == f"/x{query}"


@pytest.mark.parametrize(
    ("collection", "query"),
    [("csv", "a,b"), ("ssv", "a%20b"), ("tsv", "a%09b"), ("pipes", "a%7Cb"), ("multi", "a&p=b")],
)
def test_swagger_collection_formats(api, collection, query):
    p = {"name": "p", "in": "query", "type": "array", "items": {"type": "string"}, "collectionFormat": collection}
    api.define("/x", "get", version="2.0", parameters=[p])
    assert api.sent({"p": ["a", "b"]}).target == f"/x?p={query}"
    assert "string" in api.refused({"p": [1.5]})


@pytest.mark.parametrize("value", ["..", ".", "", [], None])
def test_a_path_value_cannot_name_another_path(api, value):
    assert "another path" in api.define("/a/{id}/b", parameters=[parameter("id", "path")]).refused({"id": value})


def test_dots_among_other_characters_stay_data(api):
    assert api.define("/a/{id}").sent({"id": "../%2e%2e"}).target == "/a/..%2F%252e%252e"


def test_values_cannot_add_headers_or_cookies(api):
    api.define(parameters=[parameter("X-Note", "header"), parameter("a", "cookie"), parameter("b", "cookie")])
    assert "line break" in api.refused({"X-Note": "a\r\nX-Admin: 1"})
    request = api.sent({"x-note": "50% a/b", "a": "1; admin=1", "b": 2})
    assert (request.headers["x-note"], request.headers["cookie"]) == ("50% a/b", "a=1%3B%20admin%3D1; b=2")


def test_a_document_cannot_hand_the_host_header_to_the_caller(api):
    assert "Host" in api.define(parameters=[parameter("Host", "header")]).refused({"Host": "elsewhere"})


@pytest.mark.parametrize(
    "input",
    [
        {"path.id": 1, "query.id": 2, "query": "q", "X-Tag": "t", "query.body": "b", "body": [3]},
        {"path": {"id": 1}, "query": {"id": 2, "query": "q", "body": "b"}, "headers": {"x-tag": "t"}, "body": [3]},
    ],
    ids=["by name", "grouped"],
)
def test_names_that_clash_are_told_apart(api, input):
    names = [("id", "path"), ("id", "query"), ("query", "query"), ("body", "query"), ("X-Tag", "header")]
    body = {"content": {"application/json": {}}}
    request = api.define("/a/{id}", parameters=[parameter(*name) for name in names], requestBody=body).sent(input)
    assert (request.target, request.headers["x-tag"], request.json()) == ("/a/1?id=2&query=q&body=b", "t", [3])


@pytest.mark.parametrize(
    ("input", "named"),
    [
        ({"limit": 1, "limt": 2}, "limt"),
        ({"query": {"limit": 1, "limt": 2}}, "limt"),
        ({"limit": 1, "body": {}}, "body"),
        ({"limit": 1, "query.limit": 2}, "twice"),
        ({"limit": "one"}, "integer"),
        ({}, "limit"),
    ],
)
def test_a_wrong_input_is_not_sent(api, input, named):
    assert named in api.define(parameters=[parameter("limit", required=True, schema={"type": "integer"})]).refused(
        input
    )


def test_an_operation_overrides_the_parameters_of_its_path(api):
    document = api.document(parameters=[parameter("p", explode=False)])
    document["paths"]["/things"]["parameters"] = [parameter("p"), parameter("q")]
    assert api.load(document).sent({"p": [1, 2], "q": 3}).target == "/things?p=1,2&q=3"


def test_a_query_in_the_path_is_kept_and_a_fragment_is_not(api):
    assert api.define("/a?kind=x#one", parameters=[parameter("p")]).sent({"p": 1}).target == "/a?kind=x&p=1"
