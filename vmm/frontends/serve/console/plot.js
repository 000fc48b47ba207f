/* One sandbox's use of the CPU, memory and the disk. */
/* global h, svg, bytes */
import { timeOfDay } from "./page.js";

const SIZE = 100;

/* Each has its title, its value in a sample, the least that its axis spans, and its unit. */
const PLOTS = [
	["CPU", sample => sample.cpuUsedPct, () => 100, value => `${value}%`],
	["Memory", sample => sample.memUsed, sample => sample.memTotal, bytes],
	["Changes on disk", sample => sample.diskUsed, () => 1 << 20, bytes],
];

function plot(samples, isLive, [title, valueOf, leastOf, show]) {
	const last = samples.at(-1);
	const [start, end] = [samples[0], last].map(sample => Date.parse(sample.timestamp));
	const top = Math.max(leastOf(last), ...samples.map(valueOf));
	const right = end > start ? SIZE : 0;
	const points = samples.map(sample => [
		SIZE * (Date.parse(sample.timestamp) - start) / (end - start || 1),
		SIZE - (SIZE - 2) * valueOf(sample) / top]).join(" ");

	return h(isLive ? "figure.panel.live" : "figure.panel",
		h("figcaption", title, h("span.figure", !isLive && "was ", show(valueOf(last)))),
		h("div.axis", show(top)),
		svg("svg", { viewBox: `0 0 ${SIZE} ${SIZE}`, preserveAspectRatio: "none" },
			{ "aria-hidden": true },
			svg("polygon", { points: `0,${SIZE} ${points} ${right},${SIZE}` }),
			svg("polyline", { points })),
		h("div.axis", h("span", timeOfDay(start)), h("span", timeOfDay(end))));
}

export function plots(samples, isLive) {
	return samples.length ? PLOTS.map(kind => plot(samples, isLive, kind)) : [];
}
