/* Plots of the usage records. However many there are, a plot has a fixed number of columns. */
/* global h, svg, join, known, bytes, duration */
/* exported plots */

const COLUMNS = 204, LEFT = 64, BOTTOM = 106, HEIGHT = 96;
const FRAME = `0 0 ${LEFT + COLUMNS + 16} ${BOTTOM + 22}`;
const DAY_MS = 86400e3;
const NEW_GUEST = ["start", "reboot", "wake", "arrived"];
const TIME_STEPS_MS = [1, 2, 5, 10, 20, 50, 100, 200, 500,
	...[1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800].map(seconds => seconds * 1e3),
	...[1, 2, 3, 6, 12, 24].map(hours => hours * 3600e3)];

const IO = { scale: 1000, total: bytes, write: value => `${bytes(value)}/s`, base: 1024 };

/* A plot with a `total` is of counters. It shows their growth per millisecond, times `scale`. */
const PLOTS = [
	{
		title: "CPU", series: { cpu_ms: "used" }, scale: 100, total: duration,
		write: value => `${value}%`, base: 10,
	},
	{ title: "Memory", series: { memory_bytes: "" }, write: bytes, base: 1024 },
	{
		title: "Disk", series: { disk_read_bytes: "read", disk_written_bytes: "written" },
		...IO,
	},
	{ title: "Network", series: { net_received_bytes: "in", net_sent_bytes: "out" }, ...IO },
];

/* Rounds up to a number whose half is round too. */
function roundUp(value, base) {
	const unit = base ** Math.floor(Math.log(value) / Math.log(base));

	return unit * [1, 2, 4, 6, 8, 10, 20, 40, 60, 80, 100, 200, 400, 600, 800, 1024].find(
		factor => unit * factor >= value);
}

/* The time that each sample accounts for, with the sample before it, if the same guest gave one. */
function findSpans(records) {
	const spans = [];
	let before = {};

	for (const record of records) {
		if (NEW_GUEST.includes(record.event) || record.uptime_ms < before.uptime_ms)
			before = {};
		const time = record.event === "usage" ? Date.parse(record.time) : NaN;
		const ms = record.uptime_ms - (before.uptime_ms ?? 0);

		if (Number.isFinite(time) && ms > 0) {
			/* The wall clock may have been set back. */
			const from = Math.max(time - ms, spans.at(-1)?.to ?? -Infinity);

			spans.push({ from, to: Math.max(time, from), ms, before, record });
			before = record;
		}
	}
	return spans;
}

/* A column has the highest value of its time, so that no spike is lost. */
function measure(plot, key, spans, axis) {
	const columns = new Array(COLUMNS).fill(undefined);
	const column = time => Math.round((time - axis.from) / axis.ms * (COLUMNS - 1));
	let total = 0;

	for (const { from, to, ms, before, record } of spans) {
		const growth = Math.max((record[key] ?? 0) - (before[key] ?? 0), 0);
		const value = plot.total ? growth / Math.max(ms, 1) * plot.scale : record[key] ?? 0;

		total += growth;
		for (let i = column(from); i <= column(to); i++)
			columns[i] = Math.max(columns[i] ?? 0, value);
	}
	const peak = Math.max(...columns.map(value => value ?? 0));
	return { columns, peak, words: plot.total?.(total) ?? `${plot.write(peak)} sampled peak` };
}

function trace(columns, top) {
	let line = "", area = "";

	columns.forEach((value, i) => {
		if (value === undefined)
			return;
		const y = (BOTTOM - value / top * HEIGHT).toFixed(1);
		const isFirst = columns[i - 1] === undefined;

		line += isFirst ? `M${LEFT + i} ${y}h1` : `V${y}h1`;
		area += `${isFirst ? `M${LEFT + i} ${BOTTOM}` : ""}V${y}h1`;
		area += columns[i + 1] === undefined ? `V${BOTTOM}z` : "";
	});
	return [svg("path", { class: "area", d: area }), svg("path", { class: "line", d: line })];
}

function valueAxis({ write }, top) {
	return svg("g", { "text-anchor": "end" }, [0, 0.5, 1].map(share => {
		const y = BOTTOM - HEIGHT * share;

		return [svg("path", { class: "grid", d: `M${LEFT} ${y}h${COLUMNS}` }),
			svg("text", { x: LEFT - 6, y: y + 3 }, write(top * share))];
	}));
}

function timeAxis({ ms }) {
	const step = TIME_STEPS_MS.find(one => one * 4 > ms) ?? Math.ceil(ms / 3 / DAY_MS) * DAY_MS;
	const times = [0, 1, 2, 3].map(i => i * step).filter(time => time <= ms);

	return svg("g", { "text-anchor": "middle" }, times.map(time => {
		const x = LEFT + time / ms * COLUMNS;

		return [svg("path", { class: "grid", d: `M${x} ${BOTTOM}v4` }),
			svg("text", { x, y: BOTTOM + 16 }, time ? duration(time) : "0")];
	}));
}

function figure(plot, spans, axis) {
	const series = Object.entries(plot.series).map(
		([key, name]) => ({ name, ...measure(plot, key, spans, axis) }));
	const top = roundUp(Math.max(plot.base, ...series.map(({ peak }) => peak)), plot.base);

	return h("figure.panel",
		h("figcaption", h("h3", plot.title), series.map(({ name, words }, i) =>
			h(`span.key.series${i}`, join(" ", words, name)))),
		svg("svg", { viewBox: FRAME, role: "img", "aria-label": `${plot.title} over time` },
			valueAxis(plot, top), timeAxis(axis), series.map(({ columns }, i) =>
				svg("g", { class: `series${i}` }, trace(columns, top)))));
}

function plots(records) {
	const spans = findSpans(records);

	if (!spans.length)
		return h("p.panel.empty", "The log has no samples of usage.");
	const axis = { from: spans[0].from, ms: Math.max(spans.at(-1).to - spans[0].from, 1) };
	return [
		h("div.plots", PLOTS.map(plot => figure(plot, spans, axis))),
		h("p.quiet", "Observed by the host. 100% is one CPU.",
			known` The disk last took ${bytes(spans.at(-1).record.disk_bytes)}.`),
	];
}
