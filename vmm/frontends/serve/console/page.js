/* What all parts of the page share: text, failures, questions and downloads. */
/* global h, visible, clock */
import { call, sessionSignal } from "./api.js";

const MAX_FAILURES = 4;

export const find = id => document.getElementById(id);

export const timeOfDay = time => `${clock(time).slice(0, 8)} UTC`;

/* Text that has not changed keeps its node, and with it any selection. */
export function setText(node, text) {
	const shown = visible(text ?? "");

	if (node.textContent !== shown)
		node.textContent = shown;
}

/* For a screen reader. */
export function announce(text) {
	setText(find("announcement"), text);
}

function showFailure(place, text, button) {
	const notice = h("div.notice.bad", h("p", text), h("button", "Dismiss", {
		onclick() {
			notice.remove();
			(button.checkVisibility() ? button : find("title")).focus();
		},
	}));

	place.prepend(notice);
	place.children[MAX_FAILURES]?.remove();
}

/*
 * Does the WORK of a button, which is busy meanwhile. WHAT goes on from "Could not". The button is
 * not really disabled, since that would drop the keyboard's focus.
 */
export async function act(button, what, work, failures = find("failures")) {
	const session = sessionSignal();

	if (button.ariaDisabled)
		return;
	button.ariaDisabled = true;
	failures.replaceChildren();
	try {
		await work();
	} catch (error) {
		const text = error.status ? `Could not ${what}: ${error.message}` :
			`${error.message}, so the attempt to ${what} may or may not have worked.`;

		if (!session.aborted)
			showFailure(failures, text, button);
	}
	button.ariaDisabled = null;
}

/* Whether the user agrees. Escape, and Enter at first, mean no. */
export function confirmed(question, consequence, verb) {
	const dialog = find("confirm");

	setText(find("question"), question);
	setText(find("consequence"), consequence);
	setText(find("agree"), verb);
	find("agree").onclick = () => dialog.close("yes");
	find("cancel").onclick = () => dialog.close();
	dialog.returnValue = "";
	dialog.showModal();
	return new Promise(resolve => dialog.onclose = () => resolve(dialog.returnValue === "yes"));
}

/* A blob has the console's origin, so it gets a type that no browser shows. */
export async function download(name, path) {
	const text = await call("GET", path);
	const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));

	h("a", { href, download: name }).click();
	URL.revokeObjectURL(href);
}
