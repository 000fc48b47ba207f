/* The table of sandboxes. Rows stay the same nodes, so a click or the focus outlasts a refresh. */
/* global h */
import { call, pathOf } from "./api.js";
import { act, announce, confirmed, find, setText } from "./page.js";
import { isDeletedSoon, labelsOf, roughly, showState, sizeOf, timeoutOf } from "./sandbox.js";

const COLUMNS = Object.entries({
	Template: sandbox => sandbox.templateID,
	Size: sizeOf,
	Age: sandbox => roughly(sandbox.vmm.ageMs),
	Timeout: timeoutOf,
	Metadata: labelsOf,
});

/* By the sandboxes' ids, since a name can pass to a new one. */
const rows = new Map();

/* A connect that names no timeout gives the sandbox back with the one that it had. */
function toggleOf(sandbox) {
	const name = sandbox.sandboxID;

	if (sandbox.state === "running")
		return { label: "Sleep", route: "pause", what: `put ${name} to sleep` };
	const label = ["sleeping", "running"].includes(sandbox.vmm.state) ? "Wake" : "Start";

	return { label, route: "connect", what: `${label.toLowerCase()} ${name}` };
}

async function remove({ sandboxID: name, vmm }, button, refresh) {
	const consequence = (vmm.madeBy === "server" ? "" : "This server did not make it. ") +
		"Its programs are ended, and its disk is deleted for good. Its log is kept.";

	if (button.ariaDisabled || !await confirmed(`Remove ${name}?`, consequence, "Remove"))
		return;
	await act(button, `remove ${name}`, async () => {
		await call("DELETE", `/vmm${pathOf(name)}?id=${vmm.id}`).finally(refresh);
		announce(`${name} has been removed.`);
	});
}

function makeRow(sandbox, refresh) {
	const name = sandbox.sandboxID;
	const row = {
		link: h("a.name", { href: `#${name}` }, name),
		state: h("span"),
		cells: COLUMNS.map(
			([title]) => h(`td.${title.toLowerCase()}`, { "data-title": title })),
		toggle: h("button.toggle"),
	};
	const remover = h("button.remove", "Remove", { "aria-label": `Remove ${name}` });

	row.node = h("tr",
		h("th", { scope: "row" }, row.link, sandbox.vmm.madeBy === "operator" &&
			h("span.tag", "operator's", { title: "The server did not make it" })),
		h("td.status", row.state), row.cells, h("td.actions", row.toggle, remover));
	remover.onclick = () => remove(sandbox, remover, refresh);
	row.toggle.onclick = () => {
		const { route, what } = row.action;

		act(row.toggle, what, async () => {
			await call("POST", `${pathOf(name)}/${route}`).finally(refresh);
			announce(`${name} is ${row.state.textContent}.`);
		});
	};
	return row;
}

function fillRow(row, sandbox, isStale) {
	showState(row.state, sandbox.vmm.state, isStale);
	COLUMNS.forEach(([, textOf], i) => setText(row.cells[i], textOf(sandbox)));
	row.node.classList.toggle("soon", isDeletedSoon(sandbox));
	row.action = toggleOf(sandbox);
	row.toggle.ariaLabel = `${row.action.label} ${sandbox.sandboxID}`;
	setText(row.toggle, row.action.label);
}

/* The focus goes to a name, where a second Enter destroys nothing. */
function dropRow(node) {
	const neighbour = node.nextElementSibling ?? node.previousElementSibling;

	if (node.contains(document.activeElement))
		(neighbour?.querySelector("a") ?? find("title")).focus();
	node.remove();
}

export function markChosen(name) {
	for (const { node, link } of rows.values()) {
		node.classList.toggle("chosen", link.textContent === name);
		link.ariaCurrent = link.textContent === name || null;
	}
}

/* REFRESH gets the list anew, after an action. */
export function fillTable(sandboxes, isStale, refresh) {
	const table = find("sandboxes"), ids = new Set(sandboxes.map(sandbox => sandbox.vmm.id));

	for (const [id, { node }] of rows) {
		if (!ids.has(id)) {
			dropRow(node);
			rows.delete(id);
		}
	}
	sandboxes.forEach((sandbox, i) => {
		const row = rows.get(sandbox.vmm.id) ?? makeRow(sandbox, refresh);

		rows.set(sandbox.vmm.id, row);
		fillRow(row, sandbox, isStale);
		if (table.children[i] !== row.node)
			table.insertBefore(row.node, table.children[i] ?? null);
	});
	find("empty").hidden = sandboxes.length > 0;
}
