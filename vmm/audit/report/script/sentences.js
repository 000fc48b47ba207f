/*
 * Each record of the log as a sentence. The console of vmm serve loads this file too, with data.js,
 * words.js and dom.js. A record may lack any field, and a phrase that needs one is then left out.
 */
/* global join, known, numeral, counted, bytes, duration, shellWords, stringify, parse */
/* exported INPUTS, kindOf, describe, destination */

const INPUTS = ["kernel", "initrd", "root"];
const ENVELOPE = ["time", "event", "source", "seq", "hash", "signature", "signatures", "key"];
const LOOKUP_TYPES = { 1: "IPv4", 28: "IPv6" };

function destination(record) {
	const host = record.name ?? record.address;

	return host && join("", host, known`:${record.port}`, record.protocol === "udp" && "/udp");
}

function quoted(word) {
	return word === undefined ? undefined : shellWords([word]);
}

function listed(items) {
	return items?.length ? items.join(", ") : undefined;
}

function taskOf(record) {
	return known`Task ${record.task}` ?? "A task";
}

/* Each of these is a phrase that goes on from the one before. */
const because = record => record.reason && `: ${record.reason}`;
const asUser = record => known` as ${quoted(record.user || undefined)}`;
const verdictOn = record => [known` was ${record.verdict}`,
	known` by the rule ${quoted(record.rule)}`, because(record)];
const traffic = record => (record.sent_bytes || record.received_bytes) && [
	known`; it sent ${bytes(record.sent_bytes)}`,
	known` and received ${bytes(record.received_bytes)}`];
const connection = record => record.direction === "in" ?
	["An inbound connection", known` (${destination(record)})`] :
	["A connection", known` to ${destination(record)}`];

/* The values may be long, so only the names are given. */
function changedOptions({ line }) {
	return listed(Object.keys(Object(parse(line).options)).map(
		name => name.replace(/_(ms|bytes)$/, "").replaceAll("_", " ")));
}

/*
 * Each event has a kind, and a function that gives its phrases. No sentence gets a full stop, which
 * would seem to belong to the command or the path before it.
 */
const EVENTS = new Map(Object.entries({
	exec: ["commands", r => [taskOf(r), " started", asUser(r),
		known`: ${shellWords(r.arguments)}`]],
	exit: ["commands", r => [taskOf(r), " ended", known` with status ${r.status}`,
		known` after ${duration(r.duration_ms)}`, because(r)]],
	signal: ["commands", r => [taskOf(r), " was sent ",
		known`signal ${r.signal}` ?? "a signal"]],
	copy: ["commands", r => [taskOf(r), " began a copy", known` ${r.direction}`,
		known` from ${quoted(r.from)}`, known` to ${quoted(r.to)}`]],
	copied: ["commands", r => [taskOf(r), " copied", known` ${counted(r.files, "file")}`,
		known` of ${bytes(r.bytes)}`]],
	"copy-failed": ["commands", r => [taskOf(r), " did not deliver its copy", because(r)]],
	file: ["commands", r => [taskOf(r), " was asked to ", r.action ?? "use",
		known` ${quoted(r.path)}`, known` to ${quoted(r.to)}`, asUser(r)]],
	dial: ["commands", r => [taskOf(r), " connected to the guest", known` on port ${r.port}`]],
	arrange: ["commands", r => [taskOf(r), " set up a container",
		known` with ${listed(r.mounts?.map(quoted))}`]],
	output: ["output", r => [taskOf(r), " wrote", known` to ${r.stream}`, known`: ${r.text}`]],
	program: ["programs", r => [known`Process ${r.pid}` ?? "A process", " ran",
		r.path !== r.arguments?.[0] && known` ${quoted(r.path)}`, known` as uid ${r.uid}`,
		known`: ${shellWords(r.arguments)}`, r.cut && " …"]],
	lookup: ["network", r => ["A lookup", known` of ${r.name}`,
		known` for ${LOOKUP_TYPES[r.type] ?? known`type ${r.type}`}`, verdictOn(r)]],
	connect: ["network", r => [connection(r), " was begun",
		known` under the rule ${quoted(r.rule)}`]],
	flow: ["network", r => [connection(r), verdictOn(r), traffic(r),
		known`; it used the secrets ${listed(r.secrets)}`]],
	"network-closed": ["network", r => ["The network went down", because(r)]],
	"no-network": ["refused", () => ["Something tried the network, and the sandbox has none"]],
	"secret-withheld": ["refused", r => ["The secret", known` ${r.secret}`, " was not sent",
		known` to ${destination(r)}`, because(r)]],
	dropped: ["refused", r => ["The gateway dropped ", counted(r.count, "frame") ?? "frames",
		known`: ${r.what}`]],
	fault: ["refused", r => ["The guest misused a device", because(r)]],
	violation: ["refused", r => [`The ${r.process ?? "process"} broke its jail's rules`,
		because(r)]],
	flood: ["limits", r => ["The log only counted ", known`${numeral(r.count)} `,
		known`${r.of} `, "records", known` of ${r.what ?? destination(r)}`,
		known`, all ${r.verdict}`, because(r), traffic(r)]],
	limit: ["limits", r => [taskOf(r), " reached its ", known`${r.limit} `, "limit"]],
	strain: ["limits", r => ["The guest ran short",
		known`: ${counted(r.oom_kills, "kill")} for memory`,
		known` and ${counted(r.refused_forks, "fork")} refused so far`]],
	"write-failed": ["limits", r => ["A write failed", known`: ${r.reason}`]],
	expired: ["limits", () => ["Its time ran out, so it is removed with its disk"]],
	"log-full": ["limits", r => ["The log takes no more ", known`${r.of} `, "records"]],
	console: ["console", r => ["The guest's console said", known`: ${r.text}`]],
	usage: ["usage", r => ["It was measured", known`: ${duration(r.cpu_ms)} of CPU time`,
		known` and ${bytes(r.memory_bytes)} of memory`]],
	create: ["sandbox", r => ["The sandbox", known` ${r.options?.name}`, " was created",
		known` from ${quoted(r.options?.image ?? r.options?.rootfs)}`,
		known` as a clone of ${stringify(r.parent ?? undefined)}`]],
	inputs: ["sandbox", r => ["Its inputs were ", join(", ", ...INPUTS.map(
		input => known`the ${input} ${quoted(r[input]?.path)}`)) || "none"]],
	digest: ["sandbox", r => [`The ${r.input ?? "input"} was hashed`, known`: ${r.digest}`]],
	jail: ["sandbox", r => ["The monitor was jailed", known` with ${listed(r.layers)}`,
		known`, but without ${listed(r.missing)}`]],
	"call-refused": ["sandbox", r => [`The ${r.process ?? "process"} went on after its jail ` +
		"had refused a harmless system call", known`: ${stringify(parse(r.line).call)}`]],
	start: ["sandbox", () => ["It began to boot"]],
	ready: ["sandbox", () => ["It was ready for commands"]],
	reboot: ["sandbox", () => ["The guest rebooted"]],
	sleep: ["sandbox", () => ["It went to sleep, with its memory and its disk kept"]],
	wake: ["sandbox", () => ["It was woken"]],
	update: ["sandbox", r => ["Its settings were changed", known`: ${changedOptions(r)}`]],
	save: ["sandbox", r => ["It was saved", known` for a ${r.for}`, known`: ${r.name}`]],
	snapshot: ["sandbox", r => ["The saving was completed", known`: ${r.name}`]],
	"save-failed": ["sandbox", r => ["It could not be saved", because(r)]],
	migrate: ["sandbox", r => ["It began to migrate", known` to ${quoted(r.destination)}`]],
	migrated: ["sandbox", r => ["It has migrated", known` to ${quoted(r.destination)}`]],
	arrived: ["sandbox", () => ["It arrived from another host"]],
	stop: ["sandbox", r => ["It was told to stop", because(r)]],
	stopped: ["sandbox", r => ["It stopped", because(r)]],
	crashed: ["sandbox", r => ["It crashed", because(r)]],
	lost: ["sandbox", r => ["It was found dead", because(r)]],
	remove: ["sandbox", r => ["Its removal began", because(r)]],
	removed: ["sandbox", r => ["It was removed",
		known`, and these are verified to be gone: ${listed(r.verified)}`]],
}));

function kindOf({ event, verdict }) {
	return verdict === "refused" ? "refused" : EVENTS.get(event)?.[0] ?? "sandbox";
}

/* Describes an event that is not in the table. */
function listFields({ line }) {
	return Object.entries(parse(line)).filter(([name]) => !ENVELOPE.includes(name)).map(
		([name, value]) => join(" ", name !== "reason" && name, stringify(value)));
}

function describe(record) {
	if (!record.event)
		return `${counted(record.count, "line")} that cannot be read`;
	const phrases = EVENTS.get(record.event)?.[1](record);

	return phrases ? join("", ...phrases.flat(Infinity)) : join(" · ", ...listFields(record));
}
