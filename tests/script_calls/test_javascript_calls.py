"""`capability/script`."""

import json

import pytest

SEND = "tool:mail/send_reminder"


@pytest.fixture
def javascript(shop):
    def script(body, header=""):
        return f"// /// script\n// [tool.capability]\n// tools = {json.dumps(shop.TOOLS)}\n{header}// ///\n{body}"

    return script


def test_a_run_is_approved_once_and_resumed_with_the_same_time_ids_and_numbers(shop, resolver, approvals, javascript):
    text = javascript("""
import { call, callAll, newId, now } from "capability/script";
export async function run() {
  const late = (await call("shop/list_orders")).orders.filter((order) => !order.paid);
  const inputs = late.map(({ id }) => ({ order: id, text: `${now().toISOString()} ${newId()} ${Math.random()}` }));
  const sent = await callAll("mail/send_reminder", inputs);
  return snet.length;
}""")
    run = resolver().script
    waiting = run(text).approval
    assert len({part for one in waiting.arguments["inputs"] for part in one["text"].split()}) == 41
    approvals("approve", waiting.id)
    assert "snet is not defined" in run(text).error.message
    assert (run(text.replace("snet", "sent")).result, shop.seen) == (20, list(shop.LATE))


def test_errors_whole_values_files_and_time_are_as_in_python(shop, resolver, javascript, tmp_path):
    shop.trouble("refuses", 2)
    (tmp_path / "note.txt").write_text("still here")
    body = """
const { call, callAll, CallError } = require("capability/script");
exports.run = async (note) => {
  const failed = await callAll("mail/send_reminder", [{ order: 1 }, { order: 2 }]).catch((error) => error);
  const whole = await call("shop/echo", { sleep: 2.2, big: 2n ** 70n, data: Buffer.from("hi") }, { whole: true });
  await new Promise((done) => setTimeout(done, 20));
  return [
    failed.outcomes.map((one) => (one instanceof CallError ? one.code : one)),
    [whole.result.big === 2n ** 70n, String(whole.result.data), typeof whole.receiptId],
    await call("shop/other").catch((error) => error.code),
    require("node:fs").readFileSync(note, "utf8"),
  ];
};"""
    done = resolver(SEND).script(javascript(body, "// seconds = 1\n"), input={"note": {"$file": tmp_path / "note.txt"}})
    assert done.result == [[{"sent": 1}, "EXECUTION_FAILED"], [True, "hi", "string"], "UNDECLARED_TOOL", "still here"]


def test_a_script_with_no_tools_is_told_so_with_its_line(resolver):
    failed = resolver().script('// /// script\n// ///\nimport { call } from "capability/script";\nawait call("a/b");')
    assert "UNDECLARED_TOOL" in failed.error.message and "line 4" in failed.error.message
