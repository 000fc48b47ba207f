/* The log, record by record. */
/* global h, badge, fold, paged, properties, multiline, clipped, searchBox, unverifiedBadge */
/* global numeral, bytes, duration, clock, date, parse, decodeBytes, kindOf, describe, endOfTask */
/* exported timeline */

/* Whether each kind is shown at first. A command's fold always has its output and programs. */
const KINDS = {
	sandbox: true, commands: true, network: true, refused: true, limits: true,
	programs: false, output: false, console: false, usage: false,
};

function sourceBadge({ source }) {
	if (source === "host")
		return h("span.source", "host-observed");
	return h("span.source.guest", source === "guest" ? "guest-reported" : "unknown source");
}

/* Splits output into lines, or pieces of lines, each with its record. */
function splitOutput(outputs) {
	return outputs.flatMap(record => [
		...record.skipped ? [{ record, gap: record.skipped }] : [],
		...(record.text ?? "").replaceAll("\r\n", "\n").split(/(?<=\n)/).map(
			text => ({ record, text })),
	]);
}

function transcript(outputs) {
	return paged(h("pre.transcript"), splitOutput(outputs), 200, ({ record, text, gap }) =>
		gap ? h("span.gap", `${bytes(gap)} left out`) :
			h(record.stream === "stderr" ? "span.stderr" : "span", multiline(text)));
}

function fields({ number, line }) {
	return properties([["line", number], ...Object.entries(parse(line))]);
}

function commandBody(command) {
	const outputs = command.related.filter(record => record.event === "output");
	const programs = command.related.filter(record => record.event === "program");
	const doubt = unverifiedBadge(outputs.at(-1));

	return [
		outputs[0] && h("h3", "Transcript", sourceBadge(outputs[0]), doubt),
		outputs[0] ? transcript(outputs) : h("p.quiet", "No output is recorded."),
		programs[0] && h("h3", "Programs started"),
		programs[0] && paged(h("div.rows"), programs, 25, recordRow),
		fold(h("span.quiet", "The record itself"), () => fields(command)),
	];
}

function recordBody(record) {
	if (!record.event)
		return h("pre", decodeBytes(record.line));
	return record.event === "exec" ? commandBody(record) : fields(record);
}

function recordRow(record) {
	const isBad = kindOf(record) === "refused" || ["crashed", "lost"].includes(record.event);
	const tone = isBad || !record.event ? ".bad" : kindOf(record) === "limits" ? ".warn" : "";

	return fold([
		h("time", { title: date(record.time) ?? "" }, clock(record.time)),
		h(`span.event${tone}`, clipped(record.event ?? "unreadable", 40)),
		h("span.words",
			h(record.arguments ? "code" : "span", clipped(describe(record), 300)),
			record.related && badge(...endOfTask(record)),
			badge("plain", duration(record.exit?.duration_ms)),
			unverifiedBadge(record, record.exit)),
		sourceBadge(record),
	], () => recordBody(record));
}

function matches(record, words) {
	record.haystack ??= `${record.event ?? "unreadable"} ${describe(record)}`.toLowerCase();
	return record.haystack.includes(words);
}

function timeline(records) {
	const list = h("div.panel");
	const chips = new Map(Object.entries(KINDS).map(([name, checked]) => [name, {
		box: h("input", { type: "checkbox", name, onchange: draw }, checked && { checked }),
		count: h("span.count"),
	}]));
	let found;

	function draw() {
		const shown = found.filter(record => chips.get(kindOf(record)).box.checked);

		list.replaceChildren(shown.length ? paged(h("div.rows"), shown, 100, recordRow) :
			h("p.empty", "No record of these kinds matches."));
	}

	function search(words) {
		found = words ? records.filter(record => matches(record, words)) : records;
		const kinds = found.map(kindOf);
		for (const [kind, { count }] of chips)
			count.textContent = numeral(kinds.filter(other => other === kind).length);
		draw();
	}
	search("");
	return [
		h("div.controls", searchBox("Filter records", search), [...chips].map(
			([kind, { box, count }]) => h("label.chip", box, kind, count))),
		list,
		h("p.quiet", "Times are UTC. What the guest reports may be false or incomplete."),
	];
}
