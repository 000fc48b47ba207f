/* The top of the page: the outcome, what was refused, the limits hit, and the log's verdict. */
/* global h, badge, note, paged, clipped, join, known, numeral, counted, bytes, duration, date */
/* global shellWords, destination, endOfTask */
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

function unverifiedBadge(...records) {
	return records.some(record => record?.isVerified === false) && badge("bad", "not verified");
}

/* CLASSIFY gives a record's findings. Like ones are added up, and the gravest come first. */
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

function findRefusal(record) {
	const label = record.event === "flood" ? record.of : record.event;
	const { count, process, reason } = record;

	if (label === "violation" || label === "fault")
		return [{ label, subject: join(": ", process, reason), isGrave: true }];
	if (label === "dropped")
		return [{ label, subject: record.what, count }];
	if (record.verdict === "refused")
		return [{ label, subject: destination(record) ?? "other destinations", count }];
	return undefined;
}

function findLimit(record) {
	const { of, count } = record;
	const growth = key => Math.max((record[key] ?? 0) - (record.before?.[key] ?? 0), 0);

	switch (record.event) {
	case "strain":
		return [
			{ label: "memory", subject: "OOM kills", count: growth("oom_kills") },
			{ label: "pids", subject: "forks refused", count: growth("refused_forks") },
		];
	case "limit":
		return [{ label: record.limit, subject: "commands ended" }];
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
		h("span.subject", clipped(row.subject ?? "", 300), unverifiedBadge(row)),
		h("span.count", `×${numeral(row.count)}`)));
}

function refusedCard(records) {
	const rows = tally(records, findRefusal);
	const total = rows.reduce((sum, row) => sum + row.count, 0);
	const headline = [rows[0]?.isGrave ? "bad" : "warn", counted(total, "attempt")];

	return card("refused", "Refused", total ? headline : ["plain", "Nothing"], tallyList(rows));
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

/* A one-shot run is judged by its command, unless the sandbox failed under it. */
function outcomeCard(records, create) {
	const commands = records.filter(record => record.event === "exec");
	const command = create.lasting ? commands.at(-1) : commands[0];
	const state = records.findLast(record => STATES.has(record.event));
	const crash = records.findLast(record => ["crashed", "lost"].includes(record.event));
	const failed = commands.filter(({ exit }) => exit?.status).length;
	const judged = create.lasting || !command ? state : crash;
	const isRunning = STATES.get(state?.event)?.[1] === "Running";
	const end = command && (isRunning && !command.exit ?
		["warn", "Still running when the log ends"] : endOfTask(command));
	const { duration_ms: ms, reason, source } = command?.exit ?? {};
	const details = join(" · ", judged && end?.[1], known`took ${duration(ms)}`, reason,
		source === "guest" && "the status is the guest's word");

	return card("outcome", "Outcome", STATES.get(judged?.event) ?? end ?? ["warn", "Unknown"],
		crash && h("p.reason", clipped(join(": ", crash.event, crash.reason), 600)),
		create.lasting && h("p", counted(commands.length, "command"),
			command && `, ${numeral(failed)} failed. The last:`),
		command && h("pre.command", clipped(shellWords(command.arguments) ?? "", 600)),
		h("p.quiet", clipped(details, 600),
			unverifiedBadge(judged, command, command?.exit)));
}

function masthead(records, create) {
	const { name, image, rootfs, cpus, memory_bytes: memory } = create.options ?? {};
	const last = records.findLast(record => record.time);
	const details = join(" · ", image ?? rootfs, counted(cpus, "vCPU"), bytes(memory),
		date(create.time),
		known`lasted ${duration(Date.parse(last?.time) - Date.parse(create.time))}`);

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
		h("div.cards", outcomeCard(records, create), refusedCard(records),
			limitsCard(records), verdictCard(facts)),
	];
}
