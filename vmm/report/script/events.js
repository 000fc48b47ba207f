/* What each record means: its kind, its words, and how it bears on a command. */
/* global join, known, numeral, counted, bytes, duration, shellWords, stringify, parse */
/* exported INPUTS, kindOf, describe, destination, linkRecords, hostsVerdict, endOfTask */

const STATUS_SIGNAL_BASE = 128;
const ADDRESS_TYPES = [1, 28];
const LOOKUP_MS = 5000; /* the time for which a resolver waits for an answer */
const INPUTS = ["kernel", "initrd", "root"];
const ENVELOPE = ["time", "event", "source", "seq", "hash", "signature", "key"];

function destination(record) {
	const host = record.name ?? record.address;

	return host && join("", host, known`:${record.port}`, record.protocol === "udp" && "/udp");
}

function describeFlow(record) {
	const hasCarried = record.sent_bytes || record.received_bytes;

	return join(" · ",
		join(" ", record.direction === "in" && "inbound", destination(record)),
		record.verdict, known`rule ${record.rule}`, record.reason,
		hasCarried && known`${bytes(record.sent_bytes)} sent`,
		hasCarried && known`${bytes(record.received_bytes)} received`,
		listed("secrets", record.secrets));
}

function listed(title, items) {
	return items?.length && `${title}: ${items.join(", ")}`;
}

/* Each has its kind and a function that gives its phrases. */
const EVENTS = new Map(Object.entries({
	exec: ["commands", r => [shellWords(r.arguments)]],
	exit: ["commands", r => [known`task ${r.task}`, known`status ${r.status}`, r.reason]],
	signal: ["commands", r => [known`task ${r.task}`, known`signal ${r.signal}`]],
	copy: ["commands", r => [known`${r.direction}: ${r.from} → ${r.to}`]],
	file: ["commands", r => [join(" ", r.action, r.path, known`→ ${r.to}`)]],
	dial: ["commands", r => [known`a connection to port ${r.port}`]],
	arrange: ["commands", r => [listed("mounts", r.mounts)]],
	copied: ["commands", r => [counted(r.files, "file"), bytes(r.bytes)]],
	output: ["output", r => [r.text]],
	program: ["programs", r => [
		join(" ", shellWords(r.arguments) || r.path, r.cut && "…"), known`pid ${r.pid}`,
		known`uid ${r.uid}`, r.path !== r.arguments?.[0] && r.path]],
	lookup: ["network", r => [describeFlow(r)]],
	connect: ["network", r => [describeFlow(r)]],
	flow: ["network", r => [describeFlow(r)]],
	"network-closed": ["network", r => [r.reason]],
	dropped: ["refused", r => [known`${numeral(r.count)} × ${r.what}`]],
	fault: ["refused", r => [r.reason]],
	violation: ["refused", r => [r.process, r.reason]],
	flood: ["limits", r => [known`${numeral(r.count)} × ${r.of}`, r.what, describeFlow(r)]],
	limit: ["limits", r => [r.limit, known`task ${r.task}`]],
	strain: ["limits", r => [
		known`${counted(r.oom_kills, "kill")} for memory`,
		known`${counted(r.refused_forks, "fork")} refused`]],
	expired: ["limits", () => ["the time to live has passed"]],
	"log-full": ["limits", r => [known`no more ${r.of} records`]],
	console: ["console", r => [r.text]],
	usage: ["usage", r => [
		known`CPU ${duration(r.cpu_ms)}`, known`memory ${bytes(r.memory_bytes)}`]],
	create: ["sandbox", r => [r.options?.name, r.options?.image ?? r.options?.rootfs,
		known`clone of ${stringify(r.parent ?? undefined)}`]],
	inputs: ["sandbox", r => INPUTS.map(input => known`${input} ${r[input]?.path}`)],
	digest: ["sandbox", r => [r.input, r.digest]],
	jail: ["sandbox", r => [r.layers?.join(", "), listed("missing", r.missing)]],
	save: ["sandbox", r => [known`for ${r.for}`, r.name]],
	removed: ["sandbox", r => [listed("verified", r.verified)]],
}));

function kindOf({ event, verdict }) {
	return verdict === "refused" ? "refused" : EVENTS.get(event)?.[0] ?? "sandbox";
}

/* For any other event. */
function listFields({ line }) {
	return Object.entries(parse(line)).filter(([name]) => !ENVELOPE.includes(name)).map(
		([name, value]) => join(" ", name !== "reason" && name, stringify(value)));
}

function describe(record) {
	if (!record.event)
		return `${counted(record.count, "line")} that cannot be read`;
	const phrases = EVENTS.get(record.event)?.[1](record) ?? listFields(record);

	return phrases.filter(Boolean).join(" · ");
}

/*
 * Gives each record that begins a task its `related` records and its `exit`. If the host has ended
 * it, or has not delivered its copy, `endedBy` is the record that says so.
 */
function linkTasks(records) {
	const tasks = new Map();

	for (const record of records) {
		const task = tasks.get(record.task);

		if (["exec", "copy", "file", "dial", "arrange"].includes(record.event)) {
			record.related = [];
			tasks.set(record.task, record);
		} else if (record.event === "expired") {
			for (const running of [...tasks.values()].filter(({ exit }) => !exit))
				running.endedBy ??= record;
		} else if (task && record.task !== undefined) {
			task.related.push(record);
			if (record.event === "exit")
				task.exit ??= record;
			else if (record.event === "copy-failed")
				task.endedBy ??= record;
			else if (record.event === "limit" && !task.exit)
				task.endedBy ??= record;
		}
	}
}

/* Strains and faults have totals since the guest booted, so each needs the one `before` it. */
function linkTotals(records) {
	const latest = new Map();

	for (const record of records) {
		const kind = `${record.event} ${record.needs_reset}`;

		if (record.event === "strain" || record.event === "fault") {
			record.before = latest.get(kind);
			latest.set(kind, record);
		} else if (record.event === "start" || record.event === "reboot") {
			latest.clear();
		}
	}
}

/* A resolver asks for a name's IPv4 and IPv6 addresses apart. The second `isSameLookup`. */
function linkLookups(records) {
	const unpaired = new Map();

	for (const record of records) {
		if (record.event !== "lookup" || !ADDRESS_TYPES.includes(record.type))
			continue;
		const waiting = unpaired.get(record.name) ?? [];

		if (Date.parse(record.time) - Date.parse(waiting.at(-1)?.time) > LOOKUP_MS)
			waiting.length = 0;
		record.isSameLookup = waiting.length > 0 && waiting.at(-1).type !== record.type;
		if (record.isSameLookup)
			waiting.pop();
		else
			waiting.push(record);
		unpaired.set(record.name, waiting);
	}
}

function linkRecords(records) {
	linkTasks(records);
	linkTotals(records);
	linkLookups(records);
}

/* What the host did to a task, in words. The status cannot tell, as a guest may exit with any. */
function hostsVerdict({ endedBy, exit }) {
	if (endedBy?.event === "expired")
		return exit?.status === 0 ? undefined : "Ended by --ttl";
	if (endedBy?.event === "limit")
		return endedBy.limit === "time" ? "Timed out" :
			join(" ", "Over its", endedBy.limit, "limit");
	return endedBy && "Not delivered";
}

/* A tone, and words. */
function endOfTask(task) {
	const verdict = hostsVerdict(task), status = task.exit?.status;
	const signal = status - STATUS_SIGNAL_BASE;
	const wasSent = task.related.some(record => record.signal === signal);

	if (verdict)
		return ["bad", verdict];
	if (status === undefined)
		return ["warn", "No exit recorded"];
	return [status ? "bad" : "good",
		join(" ", `Exit status ${status}`, wasSent && `(signal ${signal})`)];
}
