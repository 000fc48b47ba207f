/* A line for each record of the log. The report has all of each. */
import { clock, element, visible } from "./dom.js";

const MAX_LETTERS = 400;
const ENVELOPE = ["time", "event", "source", "seq", "hash", "signature", "key", "sandbox"];
const HIDDEN = ["usage", "inputs", "digest", "jail"];

const WORDS = new Map(Object.entries({
	create: record => [record.options.image, record.options.from],
	update: record => [Object.keys(record.options).join(", ")],
	exec: record => record.arguments,
	program: record => record.arguments,
	output: record => [record.text],
	console: record => [record.text],
	exit: record => [`task ${record.task}: status ${record.status}`, record.reason],
	file: record => [record.action, record.path, record.to],
	flow: record => [
		`${record.name ?? record.address}:${record.port}`, record.verdict, record.reason],
}));

function fields(record) {
	return Object.entries(record).filter(([name]) => !ENVELOPE.includes(name)).map(
		([name, value]) => `${name}=${JSON.stringify(value).replace(/^"|"$/g, "")}`);
}

function row(record) {
	const text = (WORDS.get(record.event) ?? fields)(record).filter(Boolean).join(" ");
	const className = record.verdict === "refused" ? "refused" : record.source;

	return element("li", { className },
		element("time", {}, clock(record.time)), element("b", {}, record.event),
		element("span", {},
			visible(text.slice(0, MAX_LETTERS)), text.length > MAX_LETTERS ? "…" : ""));
}

export function rows(lines) {
	return lines.map(line => JSON.parse(line)).filter(
		record => !HIDDEN.includes(record.event)).map(row);
}
