import pytest


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


SCHEMAS = {
    "Name": {"type": "string"},
    "Id": {"type": "integer", "readOnly": True},
    "Stored": {"properties": {"id": ref("Id")}},
    "Keyed": {"required": ["id", "name"]},
    "Pet": {
        "oneOf": [ref("Cat"), ref("Dog")],
        "discriminator": {"propertyName": "kind", "mapping": {"cat": "#/components/schemas/Cat"}},
    },
    "Cat": {"allOf": [ref("Pet"), {"properties": {"lives": {"type": "integer"}}}]},
    "Dog": {"properties": {"bark": {"type": "string"}}},
    "a/b c": {"type": "boolean"},
    "Anchored": {"$anchor": "here", "type": "null"},
}


@pytest.mark.parametrize(
    ("version", "schema", "good", "bad"),
    [
        ("3.0.3", {"type": "string", "nullable": True, "enum": ["a"]}, [None, "a"], ["b"]),
        ("3.0.3", {"allOf": [ref("Name")], "nullable": True}, [None, "a"], [1.5]),
        ("3.0.3", {"type": "string"}, ["a"], [None]),
        ("3.0.3", {"minimum": 1, "exclusiveMinimum": True, "maximum": 3, "exclusiveMaximum": False}, [2, 3], [1, 4]),
        ("3.0.3", ref("Name") | {"maxLength": 1}, ["long"], [1.5]),
        ("3.1.0", ref("Name") | {"maxLength": 1}, ["a"], ["long", 1.5]),
        ("3.1.0", {"type": ["integer", "null"], "exclusiveMinimum": 1}, [None, 2], [1]),
        ("3.1.0", {"prefixItems": [{"const": 1}], "items": False}, [[1]], [[2], [1, 1]]),
        ("3.1.0", {"type": "integer", "maximum": 2**63}, [2**63], [2**63 + 1]),
        ("3.1.0", {"$ref": "#/components/schemas/a~1b%20c"}, [True], [1]),
        ("3.1.0", {"$ref": "#here"}, [None], [1]),
        ("3.0.3", {"allOf": [ref("Stored"), {"required": ["id", "name"]}]}, [{"name": 1}], [{"id": 1}]),
        ("3.0.3", {"allOf": [ref("Stored"), ref("Keyed")]}, [{"name": 1}], [{}]),
        ("3.0.3", ref("Keyed"), [{"id": 1, "name": 1}], [{"name": 1}]),
        (
            "3.0.3",
            ref("Pet"),
            [{"kind": "cat", "lives": 9}],
            [{"kind": "cat", "lives": ""}, {"kind": "Dog", "bark": 1.5}],
        ),
        ("3.0.3", {"oneOf": [{"type": "integer"}, {"type": "number"}]}, [1.5], [1]),
        ("3.0.3", {"type": "string", "enum": [1, True]}, ["1", "true"], ["2"]),
        ("3.0.3", {"type": "string", "required": True, "pattern": "(", "minLength": "2", "enum": []}, ["a"], [1.5]),
        ("3.0.3", {"properties": {"$ref": {"type": "string"}, "nullable": ref("Name")}}, [{}], [{"nullable": 1.5}]),
        ("3.0.3", {"type": "object", "default": {"$ref": "nowhere"}}, [{}], [1]),
    ],
)
def test_a_body_is_checked_as_its_version_means_it(api, version, schema, good, bad):
    body = {"content": {"application/json": {"schema": schema}}}
    api.define(version=version, root={"components": {"schemas": SCHEMAS}}, requestBody=body)
    assert [api.sent({"body": value}).json() for value in good] == good
    assert all("does not fit" in api.refused({"body": value}) for value in bad)


def test_a_long_chain_of_references_is_checked_to_its_end(api):
    chain = {
        f"S{n}": {"type": "object", "properties": {"a": ref(f"S{n + 1}"), "b": ref(f"S{n + 1}")}} for n in range(300)
    }
    body = {"content": {"application/json": {"schema": ref("S0")}}}
    api.define(root={"components": {"schemas": chain | {"S300": {}}}}, requestBody=body, responses={"200": body})
    assert "body.a.b.a" in api.refused({"body": {"a": {"b": {"a": 1}}}})
    assert api.run({"body": {"a": {}}}).status == "executed"
