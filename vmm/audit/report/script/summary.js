/* The top of the page: the outcome, what was refused, the limits hit, and the log's verdict. */
/* global h, badge, note, paged, clipped, join, known, numeral, counted, bytes, duration, date */
/* global shellWords, destination, hostsVerdict, endOfTask */
/* exported summary, unverifiedBadge */

const STATES = new Map(Object.entries({
	create: ["warn", "Starting"], start: ["warn", "Starting"], ready: ["plain", "Running"],
	wake: ["plain", "Running"], arrived: ["plain", "Running"], sleep: ["plain", "Sleeping"],
	stopped: ["plain", "Stopped"], crashed: ["bad", "Crashed"], lost: ["bad", "Lost"],
	migrated: ["plain", "Migrated"], removed: ["plain", "Removed"],
}));

const VERDICTS = new Map(Object.entries({
	finished: ["good", "Verified"], unfinished: ["warn", "Unfinished"],
	altered: ["bad", "Altered"],
}));

const GATEWAY_OPTIONS = ["allow", "deny", "secrets", "publish", "network", "ceiling"];

function unverifiedBadge(...records) {
	return records.some(record => record?.isVerified === false) && badge("bad", "not verified");
}

/* CLASSIFY gives a record's findings. Equal ones are counted together, the most serious first. */
function tally(records, classify) {
	const rows = new Map();

	for (const record of records)
		for (const { count = 1, ...finding } of classify(record) ?? []) {
			const key = `${finding.label} ${finding.subject}`;
			const row = rows.get(key) ?? { ...finding, count: 0, isVerified: true };

			row.count += count;
			row.isVerified &&= record.isVerified;
			rows.set(key, row);
		}
	return [...rows.values()].filter(row => row.count).sort(
		(a, b) => Boolean(b.isGrave) - Boolean(a.isGrave) || b.count - a.count);
}

function growth(record, key) {
	return Math.max((record[key] ?? 0) - (record.before?.[key] ?? 0), 0);
}

function findRefusal(record) {
	const label = record.event === "flood" ? record.of : record.event;
	const { count, process, reason } = record;

	if (label === "violation")
		return [{ label, subject: join(": ", process, reason), isGrave: true }];
	if (label === "fault")
		return [{ label, subject: reason, isGrave: true,
			count: growth(record, "count") || 1 }];
	if (label === "no-network")
		return [{ label: "network", subject: "it has none; see --allow", isGuests: true,
			isUncounted: true }];
	if (record.isSameLookup)
		return undefined;
	if (record.isSearch && record.verdict === "refused")
		return [{ label: "search", subject: record.name, isUncounted: true }];
	if (label === "dropped")
		return [{ label, subject: record.what, count }];
	if (record.verdict === "refused")
		return [{ label, subject: destination(record) ?? "other destinations", count }];
	return undefined;
}

function findLimit(record) {
	const { of, count } = record;

	switch (record.event) {
	case "strain":
		return [
			["memory", "OOM kills", "oom_kills"],
			["pids", "forks refused", "refused_forks"],
		].map(([label, subject, key]) =>
			({ label, subject, count: growth(record, key), isGuests: true }));
	case "limit":
		return [{ label: record.limit, subject: "tasks ended" }];
	case "expired":
		return [{ label: "ttl", subject: "the sandbox expired" }];
	case "log-full":
		return [{ label: "log", subject: join(" ", of, "records left out") }];
	case "flood":
		return [{ label: "flood", subject: join(" ", of, "records only counted"), count }];
	default:
		return undefined;
	}
}

function card(id, title, [tone, headline], ...contents) {
	return h(`section.card.${tone}`, { id },
		h("h2", title), h("p.headline", headline), contents);
}

function tallyList(rows) {
	return paged(h("ul.tally"), rows, 5, row => h("li",
		h(row.isGrave ? "span.label.bad" : "span.label", clipped(row.label ?? "", 20)),
		h("span.subject", clipped(row.subject ?? "", 300),
			row.isGuests && [" ", badge("plain", "guest-reported")],
			unverifiedBadge(row)),
		h("span.count", `×${numeral(row.count)}`)));
}

function hasGateway({ event, options }) {
	return ["create", "update"].includes(event) &&
		GATEWAY_OPTIONS.some(name => options?.[name]);
}

/* Only a gateway sees what a guest tries, so without one, a lack of events proves nothing. */
function findBlindSpots(records, create) {
	const has = (event, of) => records.some(one => one.event === event && one.of === of);
	const { tap, vsock } = create.options ?? {};
	const until = records.some(hasGateway) ? "Until an update, the" : "The";

	return [
		tap && "The host does not see what goes over a --tap.",
		vsock && "The host does not see what goes over --vsock.",
		create.options && !tap && !hasGateway(create) &&
			`${until} sandbox had no network, so the host could not see it try one.`,
		has("network-closed") && "The gateway died, and saw nothing until the next boot.",
		has("log-full", "network") && !has("removed") &&
			"The log is full, and gets the later counts when the sandbox stops.",
	].filter(Boolean);
}

function refusedHeadline(rows, records, create) {
	const total = rows.reduce((sum, row) => sum + (row.isUncounted ? 0 : row.count), 0);

	if (total)
		return [rows[0].isGrave ? "bad" : "warn", counted(total, "attempt")];
	if (rows.length)
		return ["warn", "Tried the network"];
	if (!create.options || create.options.tap)
		return ["plain", "Not observed"];
	if (!records.some(hasGateway))
		return ["plain", "No network"];
	return ["plain", findBlindSpots(records, create).length ? "Nothing seen" : "Nothing"];
}

function refusedCard(records, create) {
	const rows = tally(records, findRefusal);
	const isWithheld = records.some(({ event, of }) => [event, of].includes("secret-withheld"));

	return card("refused", "Refused", refusedHeadline(rows, records, create), tallyList(rows),
		isWithheld && note("warn", "A secret was withheld. The timeline says why."),
		findBlindSpots(records, create).map(text => h("p.quiet", text)));
}

function limitsCard(records) {
	const rows = tally(records, findLimit), { size } = new Set(rows.map(row => row.label));

	return card("limits", "Limits hit",
		size ? ["warn", counted(size, "limit")] : ["plain", "None"], tallyList(rows));
}

function verdictCard(facts) {
	const signed = counted(facts.records, "record");

	return card("verdict", "Audit log", VERDICTS.get(facts.verdict) ?? ["bad", "Not checked"],
		h("p.reason", known`${facts.reason}.`),
		h("p.quiet", "That was so when this page was written",
			known`, with ${signed} signed by the key ${facts.key?.slice(0, 12)}`,
			". To check again, run ", h("code", "vmm audit verify"), "."));
}

const LOST_WRITE = ["bad", "A write was lost"];

/* A healthy guest whose write was lost is logged as crashed, with the write's reason. */
function crashedByLostWrite(records, end) {
	return end?.event === "crashed" && records.some(
		({ event, reason }) => event === "write-failed" && reason === end.reason);
}

/* Finds what has made a run fail, whatever its command's status was. */
function findRunsFailure(records, command) {
	const copy = records.find(record => record.event === "copy" &&
		(hostsVerdict(record) || record.exit?.status));

	if (records.some(({ event }) => event === "write-failed"))
		return LOST_WRITE;
	if (command.exit?.status !== 0)
		return undefined;
	if (records.some(({ event, limit }) => event === "limit" && limit === "time"))
		return ["bad", "Timed out"];
	return copy && ["bad", "A copy failed"];
}

/* A one-shot run is judged by its command, unless the sandbox failed under it. */
function outcomeCard(records, create) {
	const commands = records.filter(record => record.event === "exec");
	const command = create.lasting ? commands.at(-1) : commands[0];
	const state = records.findLast(record => STATES.has(record.event));
	const crash = records.findLast(record => ["crashed", "lost"].includes(record.event));
	const lostWrite = records.find(record => record.event === "write-failed");
	const failed = commands.filter(({ exit }) => exit?.status).length;
	const judged = create.lasting || !command ? state : crash;
	const verdict = crashedByLostWrite(records, judged) ? LOST_WRITE :
		STATES.get(judged?.event) ?? (command && findRunsFailure(records, command));
	const isRunning = STATES.get(state?.event)?.[1] === "Running";
	const end = command && (isRunning && !command.exit ?
		["warn", "Still running when the log ends"] : endOfTask(command));
	const { duration_ms: ms, reason, source } = command?.exit ?? {};
	const details = join(" · ", verdict && end?.[1], known`took ${duration(ms)}`, reason,
		source === "guest" && !hostsVerdict(command) && "the status is the guest's word");

	return card("outcome", "Outcome", verdict ?? end ?? ["warn", "Unknown"],
		crash && h("p.reason", crash !== judged && "Earlier, ",
			clipped(join(": ", crash.event, crash.reason), 600)),
		lostWrite && h("p.reason",
			clipped(join(": ", "A write failed", lostWrite.reason), 600)),
		create.lasting && h("p", counted(commands.length, "command"),
			command && `, ${numeral(failed)} failed. The last:`),
		command && h("pre.command", clipped(shellWords(command.arguments) ?? "", 600)),
		h("p.quiet", clipped(details, 600),
			unverifiedBadge(judged, command, command?.exit)));
}

function masthead(records, create) {
	const { name, image, rootfs, cpus, memory_bytes: memory } = create.options ?? {};
	const last = records.findLast(record => record.time);
	const span = duration(Date.parse(last?.time) - Date.parse(create.time));
	const details = join(" · ", image ?? rootfs, counted(cpus, "vCPU"), bytes(memory),
		date(create.time),
		last?.event === "removed" ? known`lasted ${span}` : known`the log covers ${span}`);

	return h("header", h("h1", clipped(name ?? "Unnamed sandbox", 100)),
		h("p.quiet", clipped(details, 400)));
}

function summary(facts, records, create) {
	const firstBad = records.find(record => !record.isVerified);

	return [
		masthead(records, create),
		firstBad && note(facts.verdict === "altered" ? "bad" : "warn",
			`Records from ${numeral(firstBad.number)} on are not verified. `,
			"They are shown and counted here, but anybody may have written them."),
		h("div.cards", outcomeCard(records, create), refusedCard(records, create),
			limitsCard(records), verdictCard(facts)),
	];
}
