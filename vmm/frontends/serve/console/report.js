/* A sandbox's report, in a dialog. It holds the guest's text, so its frame gets no origin. */
/* global h */
import { callForJson, pathOf } from "./api.js";
import { act, download, find, setText } from "./page.js";

function enlarge(isLarge) {
	find("report").classList.toggle("large", isLarge);
	setText(find("enlarge"), isLarge ? "Shrink" : "Enlarge");
}

/* It closes when the signal UNTIL is aborted. */
export async function showReport(name, until) {
	const dialog = find("report"), path = `/vmm${pathOf(name)}`, status = find("report-status");
	const closed = new AbortController(), signal = AbortSignal.any([until, closed.signal]);

	setText(find("report-title"), `Report on ${name}`);
	setText(status, "The report is being made…");
	enlarge(false);
	find("enlarge").onclick = () => enlarge(!dialog.classList.contains("large"));
	find("save-report").onclick = event => act(event.target, "save the report",
		() => download(`${name}.html`, `${path}/report`), find("report-failures"));
	find("close-report").onclick = dialog.oncancel = () => closed.abort();
	signal.onabort = () => {
		dialog.close();
		find("report-frame").replaceChildren();
		find("report-failures").replaceChildren();
	};
	dialog.showModal();
	try {
		const { url } = await callForJson("POST", `${path}/report-link`, { signal });

		find("report-frame").replaceChildren(h("iframe", {
			sandbox: "allow-scripts", src: url, title: `Report on ${name}`,
			onload: () => setText(status, ""),
		}));
	} catch (error) {
		if (!signal.aborted)
			setText(status, `Could not make the report: ${error.message}`);
	}
}
