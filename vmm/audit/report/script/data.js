/*
 * Reads the blocks that page.c wrote. They may hold anything, so every value that leaves this file
 * has been checked against a schema: a field is either of its declared type or undefined.
 */
/* exported isPageWhole, readFacts, readRecords, readDiff, parse, decodeBytes, fit, RECORD */

const ANY = Symbol();

const FACTS = {
	version: String, created_at: String, verdict: String, reason: String, records: Number,
	first_bad: Number, head: String, key: String, no_diff: String,
};

const OPTIONS = {
	name: String, image: String, rootfs: String, cpus: Number, memory_bytes: Number,
	allow: [String], deny: [String], secrets: [String], publish: [String], network: String,
	ceiling: [String], tap: String, vsock: String,
};

const INPUT = { path: String, size: Number, digest: String };

const RECORD = {
	time: String, event: String, source: String, reason: String, name: String, id: String,
	parent: ANY, parent_head: String, lasting: Boolean, options: OPTIONS,
	kernel: INPUT, initrd: INPUT, root: INPUT,
	input: String, digest: String, layers: [String], missing: [String], io: String,
	task: Number, arguments: [String], user: String, status: Number, duration_ms: Number,
	stream: String, text: String, skipped: Number, pid: Number, uid: Number, path: String,
	cut: Boolean, signal: Number, limit: String, oom_kills: Number, refused_forks: Number,
	direction: String, from: String, to: String, files: Number, bytes: Number,
	verdict: String, rule: String, protocol: String, address: String, port: Number,
	action: String, type: Number,
	secrets: [String], sent_bytes: Number, received_bytes: Number, what: String, of: String,
	count: Number, process: String, for: String, destination: String, verified: [String],
	uptime_ms: Number, cpu_ms: Number, memory_bytes: Number, disk_bytes: Number,
	disk_read_bytes: Number, disk_written_bytes: Number,
	net_received_bytes: Number, net_sent_bytes: Number, needs_reset: Boolean, secret: String,
};

const FILE = {
	type: String, mode: String, uid: Number, gid: Number, size: Number, sha256: String,
	target: String, device: String, xattrs: ANY, capabilities: String,
};

const CHANGE = {
	change: String, path: String, path_hex: String, ours: Boolean, differs: [String],
	before: FILE, after: FILE, binary: Boolean, added_lines: Number, removed_lines: Number,
	patch: String, patch_cut: Boolean,
};

const DIFF = {
	format: Number, since: String, until: String, filesystem: String, clean: Boolean,
	complete: Boolean, warnings: [String], changes: [CHANGE],
	blocks: { size: Number, changed: Number, unowned: Number },
};

function fit(value, shape) {
	if (shape === ANY)
		return value;
	if (shape === Number)
		return Number.isFinite(value) && value >= 0 && value < 2 ** 64 ? value : undefined;
	if (shape === String || shape === Boolean)
		return typeof value === typeof shape() ? value : undefined;
	if (!value || typeof value !== "object" || Array.isArray(value) !== Array.isArray(shape))
		return undefined;
	if (Array.isArray(shape))
		return value.map(item => fit(item, shape[0])).filter(item => item !== undefined);
	const fitted = {};
	for (const key in value)
		if (Object.hasOwn(shape, key))
			fitted[key] = fit(value[key], shape[key]);
	return fitted;
}

/* Returns undefined unless the text is JSON in UTF-8. */
function parse(encoded) {
	try {
		return JSON.parse(encoded.includes("%") ? decodeURIComponent(encoded) : encoded);
	} catch {
		return undefined;
	}
}

/* Makes a line that parse() has refused readable, with \xNN escapes. */
function decodeBytes(encoded) {
	return encoded.replace(/%(..)/g, (_, hex) => ({ "3c": "<", 25: "%" })[hex] ?? `\\x${hex}`);
}

function takeBlock(name) {
	const block = document.querySelector(`script[data-block=${name}]`);

	block?.remove();
	return block?.textContent;
}

/* A page that was cut short must not show a verdict that covers records which it lacks. */
function isPageWhole() {
	return document.getElementById("end") !== null;
}

function readFacts() {
	return fit(parse(takeBlock("facts") ?? ""), FACTS) ?? {};
}

/*
 * Returns a record for each line. A run of lines that are not records makes only one, which has no
 * event. Like the verifier, it ignores a byte order mark, and blank lines after a finished log.
 */
function readRecords(facts) {
	const text = (takeBlock("log") ?? "").replace(/^%ef%bb%bf/, "");
	const good = Math.min(facts.records ?? 0, facts.first_bad ? facts.first_bad - 1 : Infinity);
	const records = [];

	for (let start = 0, end, number = 1; start < text.length; start = end + 1, number++) {
		end = text.indexOf("\n", start);
		end = end < 0 ? text.length : end;
		const line = text.slice(start, end), last = records.at(-1);
		const record = line.includes('"event"') ? fit(parse(line), RECORD) : undefined;
		const isVerified = number <= good;

		if (record?.event)
			records.push(Object.assign(record, { number, line, isVerified }));
		else if (last && !last.event)
			last.count++;
		else if (facts.verdict !== "finished" || !/^(%0d)?$/.test(line))
			records.push({ number, line, isVerified, count: 1 });
	}
	return records;
}

/* Returns the diff, or the reason why there is none. */
function readDiff(facts) {
	const text = takeBlock("diff");
	const diff = text && fit(parse(text), DIFF);

	if (text === undefined)
		return { absence: facts.no_diff ?? "none was given" };
	if (diff?.format !== 1)
		return { absence: "its file is damaged, or of another format" };
	diff.changes ??= [];
	for (const change of diff.changes)
		if (!change.path?.startsWith("/"))
			change.path = `/${change.path ?? ""}`;
	return diff;
}
