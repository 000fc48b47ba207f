/* One sandbox: its plots, its events and its report. The last two outlive it. */
import { ask, call, repeat } from "./api.js";
import { element, find } from "./dom.js";
import { rows } from "./events.js";
import { plots } from "./plot.js";

const MAX_EVENTS = 500;
const MAX_SAMPLES = 720;

function followEvents(path, onFailure) {
	const list = find("events");
	let seen = 0;

	function add(text) {
		const lines = text.split("\n").slice(0, -1);
		const isAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 8;

		seen += lines.length;
		list.append(...rows(lines.slice(-MAX_EVENTS)));
		while (list.childElementCount > MAX_EVENTS)
			list.firstChild.remove();
		if (isAtEnd)
			list.scrollTop = list.scrollHeight;
	}
	return repeat(1000, async isOver => {
		const text = await (await call("GET", `/vmm${path}/audit?after=${seen}`)).text();

		if (!isOver())
			add(text);
	}, onFailure);
}

function followUsage(path, onFailure) {
	const samples = [];

	return repeat(2000, async isOver => {
		const last = samples[samples.length - 1];
		const more = await ask("GET", `${path}/metrics?start=${last?.timestampUnix ?? 0}`);

		samples.push(...more.filter(sample => !last || sample.timestamp > last.timestamp));
		samples.splice(0, samples.length - MAX_SAMPLES);
		if (!isOver())
			find("plots").replaceChildren(...plots(samples));
	}, error => error.status === 404 || onFailure(error));
}

/* A report holds the guest's text, so it gets no origin, and cannot reach the key. */
export async function showReport(name) {
	const { url } = await ask("POST", `/vmm/sandboxes/${encodeURIComponent(name)}/report-link`);

	find("report").replaceChildren(element("iframe", {
		sandbox: "allow-scripts", src: url, title: "The report", className: "panel" }));
}

/* Returns the function that ends it. */
export function showDetail(name, onFailure) {
	const path = `/sandboxes/${encodeURIComponent(name)}`;
	const ends = [followEvents(path, onFailure), followUsage(path, onFailure)];

	find("chosen").textContent = name;
	find("detail").hidden = false;
	return () => {
		ends.forEach(end => end());
		find("detail").hidden = true;
		for (const id of ["plots", "report", "events"])
			find(id).replaceChildren();
	};
}
