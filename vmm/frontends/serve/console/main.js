/* Signing in, and the list that all else follows. The URL's fragment names the chosen sandbox. */
/* global join */
import { callForJson, forgetKey, hasKey, keepKey, poll, sessionSignal } from "./api.js";
import { startCreateForm } from "./create.js";
import { Detail } from "./detail.js";
import { find, setText, timeOfDay } from "./page.js";
import { followRemoved } from "./removed.js";
import { fillTable, markChosen } from "./table.js";

let sandboxes = [], listedAt, listError;
let refresh, detail;

const chosenName = () => location.hash.slice(1);

function census() {
	const running = sandboxes.filter(sandbox => sandbox.vmm.state === "running").length;

	return `${running} of ${sandboxes.length} running`;
}

function draw() {
	const isInside = listedAt !== undefined, isStale = listError !== undefined;
	const wasInside = !find("inside").hidden;

	document.body.classList.toggle("stale", isStale);
	find("door").hidden = isInside || (hasKey() && !isStale && find("door").hidden);
	find("inside").hidden = find("leave").hidden = !isInside;
	setText(find("census"), isInside && !isStale ? census() : "");
	setText(find("connection"), listError && join(" ", `${listError.message}.`,
		isInside && `This page shows how things were at ${timeOfDay(listedAt)}.`,
		"It keeps trying."));
	fillTable(sandboxes, isStale, () => refresh());
	markChosen(chosenName());

	const name = isInside ? chosenName() : "";
	if (name !== (detail?.name ?? "")) {
		detail?.close();
		detail = name ? new Detail(name, () => refresh()) : undefined;
	}
	detail?.update(sandboxes.find(sandbox => sandbox.sandboxID === name), isStale);
	if (isInside && !wasInside)
		find(detail ? "chosen" : "title").focus();
}

function choose() {
	const old = detail?.name;

	find("confirm").close();
	draw();
	if (detail) {
		find("chosen").focus({ preventScroll: true });
		find("detail").scrollIntoView({ block: "nearest" });
	} else {
		const links = [...document.querySelectorAll("a.name")];

		(links.find(link => link.textContent === old && link.checkVisibility()) ??
			find("title")).focus();
	}
}

function signIn() {
	const refreshRemoved = followRemoved();

	setText(find("key-problem"), "");
	refresh = poll(2000, sessionSignal(), async signal => {
		const old = sandboxes;

		sandboxes = await callForJson("GET", "/vmm/sandboxes", { signal });
		listedAt = Date.now();
		if (old.some(one => !sandboxes.some(other => other.vmm.id === one.vmm.id)))
			refreshRemoved();
	}, error => {
		listError = error;
		draw();
	});
	startCreateForm(refresh);
}

function signOut(why) {
	forgetKey();
	[sandboxes, listedAt, listError] = [[], undefined, undefined];
	find("confirm").close();
	find("failures").replaceChildren();
	draw();
	setText(find("key-problem"), why);
	find("key").focus();
}

find("door").onsubmit = event => {
	event.preventDefault();
	keepKey(find("key").value);
	find("key").value = "";
	signIn();
};
find("leave").onclick = () => signOut();
find("close-detail").onclick = () => location.hash = "";
addEventListener("wrong-key", () => signOut("That is not the server's key."));
addEventListener("hashchange", choose);
/* A link to the one that is chosen changes no fragment. */
addEventListener("click", ({ target }) => target.hash && target.hash === location.hash && choose());
(hasKey() ? signIn : signOut)();
