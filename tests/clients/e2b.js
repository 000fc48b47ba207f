/* E2B's own SDK against vmm serve. Most tests share a sandbox, and they run in this order. */
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { get } from "node:http";
import { after, before, test } from "node:test";
import { setTimeout as rest } from "node:timers/promises";

import {
	ALL_TRAFFIC, AuthenticationError, CommandExitError, FileNotFoundError, InvalidArgumentError,
	NotEnoughSpaceError, RateLimitError, Sandbox, SandboxNotFoundError, SandboxNotRunningError,
	TimeoutError, Volume,
} from "e2b";

const HOUR_MS = 3600e3;
const SLOWLY = { requestTimeoutMs: 400e3 };
let box;

const create = (template, options) => Sandbox.create(
	template, { ...SLOWLY, timeoutMs: HOUR_MS, ...options });
const shell = async (script, on = box) => (await on.commands.run(script, { timeoutMs: 0 })).stdout;
const start = (script, options) => box.commands.run(
	script, { background: true, timeoutMs: 0, ...options });

async function until(condition) {
	for (const end = Date.now() + SLOWLY.requestTimeoutMs; !await condition(); await rest(100))
		assert(Date.now() < end);
}

/* As a resolver that knows *.localhost would have it. */
function visit(host, path, headers) {
	return new Promise((resolve, reject) => get(
		process.env.E2B_API_URL + path, { headers: { host, ...headers } }, async response => {
			resolve([response.statusCode, (await response.toArray()).join("")]);
		}).on("error", reject));
}

before(async () => {
	box = await create("base", { metadata: { "who & why": "a=b%20é" }, envs: { GREETING: "hi" } });
});
after(() => box.kill());

test("a command gives its streams and its status, and takes a user, a directory and variables", async () => {
	const seen = [];
	const result = await box.commands.run("echo $GREETING $MORE $PWD $(id -u); echo é >&2", {
		user: "nobody", cwd: "/tmp", envs: { MORE: "there" }, onStdout: text => seen.push(text) });

	assert.deepEqual([result.stdout, result.stderr, result.exitCode], ["hi there /tmp 65534\n", "é\n", 0]);
	assert.equal(seen.join(""), result.stdout);
	await assert.rejects(shell("echo out; exit 3"), error =>
		error instanceof CommandExitError && error.exitCode === 3 && error.stdout === "out\n");
	await assert.rejects(box.commands.run("true", { cwd: "/none" }), InvalidArgumentError);
	await assert.rejects(box.commands.run("true", { user: "none" }), /no user none/);
});

test("none of a long output is lost", async () => {
	assert.equal(await shell("yes 0123456789 | head -c 2200000"), "0123456789\n".repeat(200000));
});

test("a command that passes its timeout is killed", async () => {
	await assert.rejects(box.commands.run("sleep 1001", { timeoutMs: 1500 }), TimeoutError);
	await until(async () => !(await box.commands.list()).length);
});

test("a background command is listed, takes input in order, and is found again", async () => {
	const first = await start("cat; echo done", { stdin: true });
	const [listed] = await box.commands.list();

	assert.deepEqual([listed.pid, listed.args], [first.pid, ["-l", "-c", "cat; echo done"]]);
	await first.sendStdin("one\n");
	await until(() => first.stdout === "one\n");
	await first.disconnect();
	const input = box.commands.streamInput(first.pid);
	await input.send("two\n");
	await input.send("x".repeat(500000));
	await input.close();
	const again = await (await Sandbox.connect(box.sandboxId)).commands.connect(first.pid);
	await box.commands.closeStdin(first.pid);
	assert.equal((await again.wait()).stdout, `one\ntwo\n${"x".repeat(500000)}done\n`);
});

test("a kill ends a command and its children, once", async () => {
	const command = await start("sleep 1002 & echo ready; wait");

	await until(() => command.stdout);
	await assert.rejects(command.sendStdin("x"), InvalidArgumentError);
	assert.deepEqual([await command.kill(), await command.kill()], [true, false]);
	await assert.rejects(command.wait(), { exitCode: 137 });
	assert.equal(await shell("pidof sleep || true"), "");
	await assert.rejects(box.commands.connect(99999), { name: "NotFoundError" });
});

test("a PTY takes keys, a new size and a second viewer", async () => {
	let screen = "", second = "";
	const terminal = await box.pty.create({
		cols: 90, rows: 30, timeoutMs: 0, onData: data => { screen += Buffer.from(data); } });
	const type = text => box.pty.sendInput(terminal.pid, Buffer.from(text));

	await type("stty size; echo $TERM\n");
	await until(() => screen.includes("30 90\r\nxterm-256color"));
	await box.pty.resize(terminal.pid, { cols: 100, rows: 40 });
	const viewer = await box.pty.connect(
		terminal.pid, { timeoutMs: 0, onData: data => { second += Buffer.from(data); } });
	await type("stty size; exit\n");
	await Promise.all([terminal.wait(), viewer.wait()]);
	assert.match(screen, /40 100/);
	assert.match(second, /40 100/);
});

test("files are written in each of the SDK's ways, and read back", async () => {
	const bytes = randomBytes(700000), odd = "/work/a \"b\" é\n%.txt";

	assert.deepEqual(await box.files.write("work/new/text", "héllo"),
		{ name: "text", type: "file", path: "/work/new/text", metadata: undefined });
	await box.files.write([{ path: odd, data: "odd" }, { path: "/work/empty", data: "" }]);
	await box.files.write("/work/stream", new Blob([bytes]).stream());
	await box.files.write("~/packed", new Blob([bytes]), { gzip: true });
	await box.files.write("/work/new/text", "hi");
	for (const [path, text] of [["/work/new/text", "hi"], [odd, "odd"], ["/work/empty", ""]])
		assert.equal(await box.files.read(path), text);
	for (const path of ["/work/stream", "/root/packed"])
		assert(bytes.equals(await box.files.read(path, { format: "bytes" })));
});

test("files are listed, described, moved and removed", async () => {
	assert.deepEqual([await box.files.makeDir("/d/sub"), await box.files.makeDir("/d")], [true, false]);
	await shell("cd /d; echo 123 >sub/f; chown nobody:nogroup sub/f; chmod 640 sub/f; ln -s sub link");
	const list = async depth => (await box.files.list("/d", { depth })).map(one => `${one.type} ${one.path}`);
	assert.deepEqual(await list(1), ["symlink /d/link", "dir /d/sub"]);
	assert.deepEqual(await list(2), ["symlink /d/link", "dir /d/sub", "file /d/sub/f"]);
	const { modifiedTime, ...moved } = await box.files.rename("/d/sub/f", "/d/else/g");
	assert.deepEqual(moved, { name: "g", type: "file", path: "/d/else/g", size: 4, mode: 0o640,
		permissions: "-rw-r-----", owner: "nobody", group: "nogroup", symlinkTarget: undefined,
		metadata: undefined });
	assert(Math.abs(modifiedTime - Date.now()) < HOUR_MS);
	assert.equal((await box.files.getInfo("/d/link")).symlinkTarget, "sub");
	await box.files.remove("/d");
	assert.deepEqual([await box.files.exists("/d"), await box.files.exists("/")], [false, true]);
});

test("what is wrong with a file has the SDK's type", async () => {
	await shell("mkdir /small; mount -t tmpfs -o size=64k none /small; echo old >/small/f");
	for (const call of ["read", "list", "getInfo"])
		await assert.rejects(box.files[call]("/none"), FileNotFoundError);
	await assert.rejects(box.files.rename("/none", "/other"), FileNotFoundError);
	await assert.rejects(box.files.read("/etc"), InvalidArgumentError);
	await assert.rejects(box.files.makeDir("/etc/passwd"), InvalidArgumentError);
	await assert.rejects(box.files.write("/etc/new", "", { user: "nobody" }), /403.*Permission denied/);
	await assert.rejects(box.files.write("/small/f", "x".repeat(100000)), NotEnoughSpaceError);
	assert.equal(await box.files.read("/small/f"), "old\n");
});

test("a watch hears of changes, below a new directory too", async () => {
	const heard = new Set();

	await box.files.makeDir("/watched");
	const watch = await box.files.watchDir("/watched", event => heard.add(`${event.type} ${event.name}`),
		{ recursive: true, timeoutMs: 0 });
	await box.files.write("/watched/deep/a", "1");
	await until(() => heard.has("write deep/a"));
	await shell("cd /watched/deep; chmod 600 a; mv a b; rm b");
	await until(() => heard.has("remove deep/b"));
	await watch.stop();
	assert.deepEqual([...heard], ["create deep", "create deep/a", "write deep/a", "chmod deep/a",
		"rename deep/a", "create deep/b", "remove deep/b"]);
	await assert.rejects(box.files.watchDir("/none", () => {}), FileNotFoundError);
});

test("a signed link opens one file, until it expires", async () => {
	const link = await box.downloadUrl("/tmp/signed");
	const sent = await fetch(await box.uploadUrl("/tmp/signed"), { method: "POST", body: "by link" });

	assert.equal(sent.status, 200);
	assert.equal(await (await fetch(link)).text(), "by link");
	for (const [url, method] of [[link.replace("signed", "other"), "GET"], [link, "POST"],
		[await box.downloadUrl("/tmp/signed", { useSignatureExpiration: -10 }), "GET"]])
		assert.equal((await fetch(url, { method })).status, 401);
});

test("a port is reached by its host name, with the sandbox's token", async () => {
	const token = { "e2b-traffic-access-token": box.trafficAccessToken };

	await shell("mkdir /www; echo page >/www/index.html; httpd -p 127.0.0.1:8080 -h /www");
	assert.deepEqual(await visit(box.getHost(8080), "/", token), [200, "page\n"]);
	assert.equal((await visit(box.getHost(8080), "/"))[0], 401);
	assert.equal((await visit(box.getHost(8081), "/", token))[0], 502);
	assert.equal((await visit(box.getHost(49983), "/files?path=/etc/passwd", token))[0], 401);
});

test("egress is narrowed and widened, but never past the operator's ceiling", async () => {
	const port = Number(process.env.OUTSIDE_PORT);
	const reaches = async (to = port) => (await shell(
		`printf 'GET /health HTTP/1.0\\r\\n\\r\\n' | nc host.vmm.internal ${to} || true`)).includes("204");

	assert.equal(await reaches(), true);
	await box.updateNetwork({ allowInternetAccess: false });
	assert.equal(await reaches(), false);
	await box.updateNetwork({ allowOut: ["127.0.0.0/8"], denyOut: [ALL_TRAFFIC] });
	assert.deepEqual((await box.getInfo()).network.allowOut, ["127.0.0.0/8"]);
	assert.equal(await reaches(), true);
	await box.updateNetwork({ denyOut: ["127.0.0.1"] });
	assert.equal(await reaches(), false);
	await assert.rejects(box.updateNetwork({ allowOut: ["example.com"] }), /403.*example.com/);
});

test("metrics are of the sandbox, and its timeout moves", async () => {
	const samples = await box.getMetrics(), last = samples[samples.length - 1];

	assert(samples.length > 1 && samples.some(sample => sample.cpuUsedPct > 0));
	assert.deepEqual([last.cpuCount, last.memTotal, last.diskTotal], [1, 128 << 20, 512 << 20]);
	assert(last.memUsed > 1 << 20 && last.diskUsed > 0);
	await box.setTimeout(2 * HOUR_MS);
	assert(Math.abs((await box.getInfo()).endAt - Date.now() - 2 * HOUR_MS) < HOUR_MS / 4);
	await assert.rejects(box.setTimeout(25 * HOUR_MS), /400.*86400/);
});

test("a pause keeps processes, ends watches, and holds until a connect", async () => {
	const counter = await start("read line; echo got $line", { stdin: true });
	let ending;

	await box.files.watchDir("/tmp", () => {}, { timeoutMs: 0, onExit: error => { ending = error; } });
	assert.deepEqual([await box.pause(), await box.pause()], [true, false]);
	await until(() => ending);
	assert(ending instanceof SandboxNotRunningError);
	assert.deepEqual([await box.isRunning(), (await box.getInfo()).state], [false, "paused"]);
	await assert.rejects(shell("true"), SandboxNotRunningError);
	await box.connect({ timeoutMs: HOUR_MS });
	await counter.sendStdin("it\n");
	assert.equal((await counter.wait()).stdout, "got it\n");
});

test("forks and snapshots go their own ways, and are listed by metadata in pages", async () => {
	const forks = await box.fork({ count: 2, timeoutMs: HOUR_MS });
	const { snapshotId } = await box.createSnapshot({ name: "warm" });
	const clone = await create(snapshotId, { network: { allowPublicTraffic: true } });

	await forks[0].files.write("/www/index.html", "changed");
	assert.equal(await forks[1].files.read("/www/index.html"), "page\n");
	assert.deepEqual(await visit(clone.getHost(8080), "/"), [200, "page\n"]);
	const pages = Sandbox.list({ limit: 2, query: { metadata: { "who & why": "a=b%20é" } } });
	const [first, second] = [await pages.nextItems(), await pages.nextItems()];
	assert.deepEqual(first.map(one => one.sandboxId).sort(), forks.map(one => one.sandboxId).sort());
	assert.deepEqual([second.map(one => one.sandboxId), pages.hasNext], [[box.sandboxId], false]);
	await assert.rejects(box.fork({ count: 3, retries: 0 }), RateLimitError);
	assert.deepEqual(await box.listSnapshots().nextItems(), [{ snapshotId, names: ["warm"] }]);

	const doomed = await forks[0].commands.run("sleep 1003", { background: true, timeoutMs: 0 });
	assert.deepEqual([await forks[0].kill(), await forks[0].kill()], [true, false]);
	await assert.rejects(doomed.wait(), SandboxNotRunningError);
	await assert.rejects(Sandbox.connect(forks[0].sandboxId), SandboxNotFoundError);
	await forks[1].setTimeout(1000);
	await until(async () => !await forks[1].isRunning());
	await clone.kill();
});

test("a sandbox can pause at its timeout, and resume when it is called", async () => {
	const sleeper = await create("warm", { lifecycle: { onTimeout: "pause", autoResume: true } });

	await sleeper.setTimeout(2000);
	await until(async () => (await sleeper.getInfo()).state === "paused");
	assert.equal(await sleeper.files.read("/www/index.html"), "page\n");
	await sleeper.kill();
	assert.deepEqual([await Sandbox.deleteSnapshot("warm"), await Sandbox.deleteSnapshot("warm")],
		[true, false]);
});

test("an image is a template, and a pause without memory keeps the files", async () => {
	const other = await create("small:1");

	await shell("echo kept >/f; sleep 1004 & true", other);
	await other.pause({ mode: "filesystem" });
	await other.connect({ timeoutMs: HOUR_MS });
	assert.equal(await shell("cat /f; pidof sleep || true", other), "kept\n");
	await other.kill();
});

test("a wrong key, an unknown template and a route that is not served each say so", async () => {
	await assert.rejects(create("base", { apiKey: `e2b_${"0".repeat(32)}` }), AuthenticationError);
	await assert.rejects(create("nothing"), /404.*no template nothing/);
	await assert.rejects(Volume.list(), /501.*does not serve GET \/volumes/);
});

test("the usual clean-up, and a connect, leave the operator's own sandbox as it is", async () => {
	const mine = await Sandbox.connect("mine");

	assert.equal(await shell("echo here", mine), "here\n");
	await assert.rejects(mine.kill(), /403.*vmm rm/);
	await assert.rejects(mine.setTimeout(1000), /403.*--ttl/);
	for (const { sandboxId } of await Sandbox.list().nextItems())
		assert(await Sandbox.kill(sandboxId));
});
