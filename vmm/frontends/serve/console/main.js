/* Signing in, and the table of sandboxes. The part of the URL after # names the chosen one. */
import { ask, call, forgetKey, hasKey, keepKey, listSandboxes, repeat } from "./api.js";
import { showDetail, showReport } from "./detail.js";
import { bytes, duration, element, find, setText, visible } from "./dom.js";

const rows = new Map();
let endListing, endDetail;

const chosen = () => location.hash.slice(1);

/* One that a click has caused stays until the next click. */
function tell(message, stays = false) {
	const note = find("problem");

	if (stays || !note.dataset.stays) {
		note.dataset.stays = stays && message ? "yes" : "";
		note.hidden = !message;
		note.textContent = visible(message);
	}
}

function complain(error, stays = false) {
	if (error.status === 401)
		signOut();
	tell(error.status === 401 ? "That is not the server's key." : error.message, stays);
}

async function act(button, work) {
	button.disabled = true;
	tell("", true);
	try {
		await work();
		await refresh();
	} catch (error) {
		complain(error, true);
	}
	button.disabled = false;
}

function makeRow(name) {
	const path = `/sandboxes/${name}`;
	const state = element("span", {});
	const cells = Array.from({ length: 5 }, () => element("td", {}));
	const toggle = element("button", { className: "toggle" });
	const remove = element("button", { className: "remove" }, "Remove");
	const node = element("tr", {},
		element("td", {}, element("a", { className: "name", href: `#${name}` }, name)),
		element("td", {}, state), ...cells, element("td", {}, toggle, remove));

	toggle.onclick = () => act(toggle, () => toggle.value === "paused" ?
		call("POST", `${path}/connect`, { timeout: find("minutes").value * 60 }) :
		call("POST", `${path}/pause`));
	remove.onclick = () => confirm(`Remove ${name}, with its disk?`) &&
		act(remove, () => call("DELETE", path));
	return { node, state, cells, toggle };
}

function fillRow({ node, state, cells, toggle }, sandbox) {
	const isPaused = sandbox.state === "paused";
	const leftMs = Date.parse(sandbox.endAt) - Date.now();
	const hasEnd = leftMs > 0 && !sandbox.endAt.startsWith("9999");

	node.classList.toggle("chosen", sandbox.sandboxID === chosen());
	state.className = `state ${sandbox.vmm.state}`;
	state.title = sandbox.vmm.reason;
	setText(state, sandbox.vmm.state);
	[
		sandbox.templateID,
		`${sandbox.cpuCount} CPU, ${bytes(sandbox.memoryMB * 2 ** 20)}`,
		duration(Date.now() - Date.parse(sandbox.startedAt)),
		hasEnd ? `in ${duration(leftMs)}` : "none",
		Object.entries(sandbox.metadata).map(pair => pair.join("=")).join(", "),
	].forEach((text, i) => setText(cells[i], cells[i].title = visible(text)));
	toggle.value = sandbox.state;
	setText(toggle, !isPaused ? "Sleep" : sandbox.vmm.state === "sleeping" ? "Wake" : "Start");
}

/* Rows stay the same nodes, so that a click or the focus outlasts a refresh. */
function fillTable(sandboxes) {
	const table = find("sandboxes"), names = new Set(sandboxes.map(one => one.sandboxID));

	for (const [name, { node }] of rows) {
		if (!names.has(name)) {
			node.remove();
			rows.delete(name);
		}
	}
	sandboxes.forEach((sandbox, i) => {
		const row = rows.get(sandbox.sandboxID) ?? makeRow(sandbox.sandboxID);

		rows.set(sandbox.sandboxID, row);
		fillRow(row, sandbox);
		if (table.children[i] !== row.node)
			table.insertBefore(row.node, table.children[i] ?? null);
	});
	find("empty").hidden = sandboxes.length > 0;
}

function fillTemplates(templates) {
	const menu = find("template"), names = templates.map(template => template.templateID);
	const picked = menu.value;

	if (String(names) !== String([...menu.options].map(option => option.value)))
		menu.replaceChildren(
			...names.map(name => new Option(name, name, false, name === picked)));
}

async function refresh() {
	const [sandboxes, templates] = await Promise.all(
		[listSandboxes(), ask("GET", "/vmm/templates")]);
	const running = sandboxes.filter(sandbox => sandbox.state === "running").length;

	if (!hasKey())
		return;
	fillTable(sandboxes);
	fillTemplates(templates);
	setText(find("census"), `${running} running, ${sandboxes.length - running} paused`);
	show(true);
	tell("");
}

function show(isInside) {
	find("door").hidden = isInside;
	find("inside").hidden = find("leave").hidden = find("census").hidden = !isInside;
}

function choose() {
	endDetail?.();
	endDetail = hasKey() && chosen() ? showDetail(chosen(), complain) : null;
	for (const [name, { node }] of rows)
		node.classList.toggle("chosen", name === chosen());
}

function signIn() {
	endListing?.();
	endListing = repeat(2000, refresh, complain);
	choose();
}

function signOut() {
	forgetKey();
	endListing?.();
	choose();
	fillTable([]);
	show(false);
	find("key").focus();
}

find("door").onsubmit = event => {
	event.preventDefault();
	keepKey(find("key").value);
	find("key").value = "";
	signIn();
};
find("create").onsubmit = event => {
	event.preventDefault();
	act(event.target.querySelector("button"), async () => {
		location.hash = (await ask("POST", "/v2/sandboxes", {
			templateID: find("template").value, timeout: find("minutes").value * 60,
		})).sandboxID;
	});
};
find("show-report").onclick = event => act(event.target, () => showReport(chosen()));
find("leave").onclick = signOut;
window.onhashchange = choose;
(hasKey() ? signIn : signOut)();
