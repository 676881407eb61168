"""An agent gets a tool's pictures, sound, resources and text as content blocks."""

import base64
import json

import pytest
from support.http import Response, Server

pytestmark = pytest.mark.anyio

PICTURE = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(bytes(90_000)).decode()}
BLOCKS = [
    PICTURE,
    {"type": "audio", "mimeType": "audio/wav", "data": "AAEC"},
    {"type": "resource", "resource": {"uri": "report://1", "mimeType": "application/pdf", "blob": "AAEC"}},
    {"type": "resource", "resource": {"uri": "note://1", "text": "A note"}},
    {"type": "resource_link", "uri": "file:///a.txt", "name": "a"},
]
WORDS = {"type": "text", "text": "The meeting is on Thursday."}


async def call(agent, id, given):
    arguments = {"id": id, "input": given, "execute": True, "approved": True}
    result = await agent.client.call_tool("capability_need", arguments)
    first, *rest = (block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content)
    assert len(first["text"]) < 3_000
    return result.structured_content, rest


async def test_blocks_arrive_as_blocks_whether_they_are_the_value_or_beside_it(connect):
    async with connect("--trust-client-approval") as agent:
        for beside in ({}, {"structuredContent": {"n": 1}}, {"isError": True}):
            document, sent = await call(agent, "office/reply", {"result": {"content": [WORDS, *BLOCKS], **beside}})
            assert all(sent.count(block) == 1 for block in BLOCKS)
            assert (WORDS in sent) == ("structuredContent" in beside)
            assert WORDS["text"] in json.dumps(document) and "handle" not in document


async def test_long_text_beside_a_value_goes_behind_a_handle(connect):
    reply = {"content": [WORDS | {"text": "x" * 50_000}], "structuredContent": {"n": 1}}
    async with connect("--trust-client-approval") as agent:
        document, sent = await call(agent, "office/reply", {"result": reply})
        assert (document["result"], sent) == ({"n": 1}, [])
        assert (await agent.need(handle=document["handle"]))["totalChars"] == 50_000


async def test_a_picture_from_a_service_arrives_as_one_with_its_listed_headers(connect, office, tmp_path):
    responses = {"200": {"description": "", "headers": {"ETag": {}}}}
    paths = {"/chart": {"get": {"operationId": "chart", "responses": responses}}}
    (tmp_path / "api.json").write_text(json.dumps({"openapi": "3.1.0", "paths": paths}))
    with Server(Response(bytes(90_000), headers={"content-type": "image/png", "etag": "7"})) as service:
        entry = {"type": "openapi", "id": "api", "source": "api.json", "baseUrl": service.url}
        office.file.write_text(json.dumps({"providers": [entry]}))
        async with connect("--trust-client-approval") as agent:
            document, sent = await call(agent, "api/chart", {})
    assert sent == [{"type": "text", "text": "etag: 7"}, PICTURE]
    assert document["result"] == {"type": "image", "mimeType": "image/png", "bytes": 90_000}
