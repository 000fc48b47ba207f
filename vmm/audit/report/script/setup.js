/* What the sandbox was made of, and what its log was checked against. */
/* global h, note, properties, join, known, bytes, date, parse, INPUTS, unverifiedBadge */
/* exported setup */

function group(title, sources, ...contents) {
	return h("div.panel", h("h3", title, unverifiedBadge(...sources)), contents);
}

function configuration(create) {
	const options = create.options ? Object.entries(parse(create.line).options) : [];

	return group("Configuration at creation", [create], properties([
		["id", create.id], ["parent", create.parent], ["parent's head", create.parent_head],
		...options,
	]));
}

/* A digest that takes long to work out comes in a record of its own. */
function inputs(records) {
	const latest = records.findLast(record => record.event === "inputs");
	const digests = records.filter(
		({ event, number }) => event === "digest" && number > latest?.number);
	const rows = INPUTS.filter(name => latest?.[name]).map(name => {
		const { path, size, digest } = latest[name];
		const late = digests.find(({ input }) => input === name);

		return [name, [join(" ", path, known`(${bytes(size)})`),
			digest ?? late?.digest ?? "no digest"]];
	});

	return latest && group("Inputs at the last start", [latest, digests.at(-1)],
		properties(rows));
}

function jail(records) {
	const latest = records.findLast(record => record.event === "jail");

	return latest && group("Jail at the last start", [latest],
		latest.missing?.[0] && note("warn", `Missing: ${latest.missing.join(", ")}`),
		properties([["layers", latest.layers?.join(", ")], ["I/O", latest.io]]));
}

function setup(facts, records, create) {
	return h("div.groups", configuration(create), inputs(records), jail(records),
		group("This report", [], properties([
			["written", date(facts.created_at)], ["by", known`vmm ${facts.version}`],
			["log's head", facts.head], ["public key", facts.key],
		])));
}
