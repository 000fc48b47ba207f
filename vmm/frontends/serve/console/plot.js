import { bytes, clock, element } from "./dom.js";

const SIZE = 100;

/* Each has its title, its value in a sample, the least that its axis spans, and its unit. */
const PLOTS = [
	["CPU", sample => sample.cpuUsedPct, () => 100, value => `${value}%`],
	["Memory", sample => sample.memUsed, sample => sample.memTotal, bytes],
	["Changes on disk", sample => sample.diskUsed, () => 1 << 20, bytes],
];

function shape(tag, attributes, ...children) {
	const made = document.createElementNS("http://www.w3.org/2000/svg", tag);

	for (const [name, value] of Object.entries(attributes))
		made.setAttribute(name, value);
	made.append(...children);
	return made;
}

function plot(samples, [title, valueOf, leastOf, show]) {
	const last = samples[samples.length - 1];
	const [start, end] = [samples[0], last].map(sample => Date.parse(sample.timestamp));
	const top = Math.max(leastOf(last), ...samples.map(valueOf));
	const right = end > start ? SIZE : 0;
	const points = samples.map(sample => [
		SIZE * (Date.parse(sample.timestamp) - start) / (end - start || 1),
		SIZE - (SIZE - 2) * valueOf(sample) / top]).join(" ");

	return element("figure", { className: "panel" },
		element("figcaption", {}, title, element("output", {}, show(valueOf(last)))),
		element("div", { className: "axis" }, show(top)),
		shape("svg", { viewBox: `0 0 ${SIZE} ${SIZE}`, preserveAspectRatio: "none" },
			shape("polygon", { points: `0,${SIZE} ${points} ${right},${SIZE}` }),
			shape("polyline", { points })),
		element("div", { className: "axis" },
			element("span", {}, clock(start)), element("span", {}, clock(end))));
}

export function plots(samples) {
	return samples.length ? PLOTS.map(kind => plot(samples, kind)) : [];
}
