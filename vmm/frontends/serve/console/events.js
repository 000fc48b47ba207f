/* One sandbox's log, in the report's words. */
/* global h, fit, parse, RECORD, describe, kindOf, clipped, counted, date, numeral */
import { call, pathOf, poll } from "./api.js";
import { find, setText } from "./page.js";

const PAGE = 500;
const MAX_CHARACTERS = 400;
const ONLY_IN_REPORT = ["usage", "inputs", "digest", "jail"];
const BAD = ["crashed", "lost", "expired"];

/* parse() takes a line as the report stores it, which is percent-encoded. */
function readRecord(text) {
	const line = text.replaceAll("%", "%25"), record = fit(parse(line), RECORD);

	return record?.event ? Object.assign(record, { line }) : { count: 1 };
}

function row(record) {
	const isBad = kindOf(record) === "refused" || BAD.includes(record.event);

	return h(isBad ? "li.bad" : "li", h("time", date(record.time)),
		h(record.source === "guest" ? "span.source.guest" : "span.source", record.source),
		h("span.words", clipped(describe(record), MAX_CHARACTERS)));
}

class EventList {
	constructor() {
		Object.assign(this, { records: [], limit: PAGE, lineCount: 0 });
		this.node = find("events");
		this.node.replaceChildren();
		this.count();
	}

	count() {
		const total = this.records.length, isCut = total > this.limit;

		find("earlier").hidden = !isCut;
		setText(find("event-count"), !isCut ? counted(total, "event") :
			`The last ${numeral(this.limit)} of ${counted(total, "event")}`);
	}

	add(lines) {
		const { node } = this;
		const isAtEnd = node.scrollHeight - node.scrollTop - node.clientHeight < 8;
		const more = lines.map(readRecord).filter(
			record => !ONLY_IN_REPORT.includes(record.event));

		this.lineCount += lines.length;
		this.lastLine = lines.at(-1) ?? this.lastLine;
		this.records = this.records.concat(more);
		node.append(...more.slice(-this.limit).map(row));
		while (node.childElementCount > this.limit)
			node.firstChild.remove();
		if (isAtEnd)
			node.scrollTop = node.scrollHeight;
		this.count();
	}

	showEarlier() {
		const first = this.node.firstChild;

		this.node.prepend(...this.records.slice(-this.limit - PAGE, -this.limit).map(row));
		this.limit += PAGE;
		this.node.focus();
		first.scrollIntoView({ block: "nearest" });
		this.count();
	}
}

/* Until the signal UNTIL is aborted. ONLAST gets the name of the last event, if there is a log. */
export function followEvents(name, until, onLast) {
	let list = new EventList();

	/* It asks for its last line again. If that differs, a new sandbox has the name. */
	async function readOn(signal) {
		const path = `/vmm${pathOf(name)}/audit?after=${Math.max(list.lineCount - 1, 0)}`;
		const lines = (await call("GET", path, { signal })).split("\n").slice(0, -1);

		if (list.lineCount && lines.shift() !== list.lastLine) {
			list = new EventList();
			await readOn(signal);
			return;
		}
		list.add(lines);
		onLast(list.records.at(-1)?.event);
	}
	find("earlier").onclick = () => list.showEarlier();
	setText(find("event-problem"), "");
	poll(1000, until, readOn, error => setText(find("event-problem"),
		error && `Could not read the events: ${error.message}`));
}
