/* The official SDK against vmm mcp. The tests share a sandbox, and run in this order. */
import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [command, ...words] = JSON.parse(process.env.VMM_COMMAND);
const client = new Client({ name: "tests", version: "1" });

async function call(name, input, options) {
	const result = await client.callTool({ name, arguments: input }, undefined, { timeout: 400e3, ...options });

	return [result.isError, result.content[0].text];
}

async function succeed(name, input) {
	const [isError, text] = await call(name, input);

	assert.equal(isError, false, text);
	return text;
}

const shell = (script, more) => succeed("run_command", { command: script, ...more });

before(() => client.connect(new StdioClientTransport({ command, env: process.env, args: [
	...words, "mcp", "--image", "small:1", "--memory", "128M", "--disk-size", "512M", "-w", "/tmp",
	"-e", "GIVEN=by-flag", "--max-result", "1K", "--allow", "none"] }), { timeout: 400e3 }));
after(() => client.close());

test("the tools are listed, and none takes an image, a limit or a rule", async () => {
	const { tools } = await client.listTools();

	assert.deepEqual(tools.map(tool => tool.name),
		["run_command", "read_file", "write_file", "checkpoint", "rollback", "diff"]);
	assert.deepEqual(await call("run_command", { command: "true", allow: "public" }),
		[true, "[run_command takes no allow, only: command, directory, stdin, timeout_seconds]\n"]);
	await assert.rejects(call("format_disk", {}), /no tool/);
});

test("a command has the operator's defaults, and its failure is told with its output", async () => {
	assert.equal(await shell("echo $GIVEN $PWD; cat", { stdin: "é" }), "by-flag /tmp\né\n");
	assert.deepEqual(await call("run_command", { command: "printf 'a\\033\\377'; echo b >&2; exit 3" }),
		[true, "a\\x1b\\xff\n[standard error]\nb\n[exit status 3]\n"]);
	assert.deepEqual(await call("run_command", { command: "sleep 1000", timeout_seconds: 1 }),
		[true, "[killed at its time limit of 1 s]\n"]);
	assert.match((await call("run_command", { command: "wget http://example.com/" }))[1], /refused.*example.com/);
});

test("long output keeps its two ends, with a note", async () => {
	const text = await shell("seq 100000");

	assert.match(text, /^1\n2\n[^[]*\n\[\.\.\. 587871 of 588895 bytes are cut here; .*\]\n[^[]*\n100000\n$/);
});

test("a file is read in parts, as text or as base64", async () => {
	const content = `x${"é".repeat(600)}`;

	assert.equal(await succeed("write_file", { path: "new/f", content }), "Wrote 1201 bytes to /tmp/new/f");
	assert.equal(await succeed("read_file", { path: "new/f" }),
		`${content.slice(0, 512)}\n[... cut here, of 1201 bytes; go on with offset 1023]\n`);
	assert.equal(await succeed("read_file", { path: "new/f", offset: 1023 }), content.slice(512));
	await succeed("write_file", { path: "/raw", content: "AP8K", encoding: "base64" });
	assert.equal(await succeed("read_file", { path: "/raw", encoding: "base64" }), "AP8K");
	assert.match((await call("read_file", { path: "/none" }))[1], /No such file/);
});

test("a cancelled command is killed, and a ping is answered meanwhile", async () => {
	const controller = new AbortController();
	const running = call("run_command", { command: "sleep 1000" }, { signal: controller.signal });

	await client.ping();
	controller.abort();
	await assert.rejects(running);
	assert.equal(await shell("while pidof sleep >/dev/null; do :; done; echo gone"), "gone\n");
});

test("a rollback brings back files and processes, and the diff follows", async () => {
	await shell("rm -r /raw /tmp/new; echo one >/note; sleep 1000 &");
	await succeed("checkpoint", { name: "before the risk" });
	await shell("echo two >>/note; rm /etc/group; killall sleep");
	assert.equal(await succeed("diff", { since: "before the risk" }), "D /etc/group\nM /note\n");
	assert.match(String(await call("diff", { paths: ["/wrok"] })), /^true,.*neither side/);
	assert.match(await succeed("diff", { patch: true, paths: ["/note"] }), /\+one\n\+two\n$/);
	await succeed("rollback", {});
	assert.match(await shell("cat /note; echo $GIVEN; pidof sleep"), /^one\nby-flag\n\d+\n$/);
	assert.equal(await succeed("diff", {}), "A /note\n");
	assert.deepEqual(await call("rollback", { name: "other" }),
		[true, "[there is no checkpoint 'other'; there are: before the risk, start]\n"]);
	await succeed("rollback", { name: "start" });
	assert.equal(await succeed("diff", {}), "Nothing has changed.");
});

test("a sandbox that has been switched off boots again", async () => {
	assert.equal((await call("run_command", { command: "echo kept >/f; poweroff -f" }))[0], true);
	assert.match(await shell("cat /f"), /^\[The sandbox had stopped.*\]\nkept\n$/);
});
