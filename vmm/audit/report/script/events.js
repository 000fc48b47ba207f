/* Links the records of a log that belong together, such as a command and its exit. */
/* global join */
/* exported linkRecords, hostsVerdict, endOfTask */

const STATUS_SIGNAL_BASE = 128;
const ADDRESS_TYPES = [1, 28];
const SEARCH_QUERIES = 12; /* both types, for six domains */
const LOOKUP_MS = 5000; /* the time for which a resolver waits for an answer */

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

/* `strain` and `fault` records have totals since the boot, so each needs the one `before` it. */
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

/* A resolver asks for IPv4 and IPv6 addresses separately. The second query gets `isSameLookup`. */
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

/* With search domains, it also asks for longer names just before or after. Those get `isSearch`. */
function linkSearches(records) {
	const lookups = records.filter(({ event, name }) => event === "lookup" && name);

	lookups.forEach((record, i) => {
		const near = lookups.slice(Math.max(i - SEARCH_QUERIES, 0), i + SEARCH_QUERIES + 1);

		record.isSearch = near.some(({ name, time, verdict }) =>
			verdict === "refused" && record.name.startsWith(`${name}.`) &&
			Math.abs(Date.parse(time) - Date.parse(record.time)) <= LOOKUP_MS);
	});
}

function linkRecords(records) {
	linkTasks(records);
	linkTotals(records);
	linkLookups(records);
	linkSearches(records);
}

/* Says how the host ended a task. The status cannot tell that, since the guest chooses it. */
function hostsVerdict({ endedBy, exit }) {
	if (endedBy?.event === "expired")
		return exit?.status === 0 ? undefined : "Ended by --ttl";
	if (endedBy?.event === "limit")
		return endedBy.limit === "time" ? "Timed out" :
			join(" ", "Over its", endedBy.limit, "limit");
	return endedBy && "Copy failed";
}

/* Returns the tone and the text of the badge for how a task ended. */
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
