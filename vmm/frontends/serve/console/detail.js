/* The chosen sandbox: its state, its plots, its events and its report. The last two outlive it. */
/* global join */
import { call, callForJson, pathOf, poll, sessionSignal } from "./api.js";
import { followEvents } from "./events.js";
import { act, announce, confirmed, download, find, setText } from "./page.js";
import { plots } from "./plot.js";
import { showReport } from "./report.js";
import { labelsOf, roughly, showState, timeoutOf } from "./sandbox.js";

const MAX_SAMPLES = 720;

export class Detail {
	/* REFRESH gets the list of sandboxes anew. */
	constructor(name, refresh) {
		Object.assign(this, { name, refresh, samples: [], closed: new AbortController() });
		const until = AbortSignal.any([sessionSignal(), this.closed.signal]);

		setText(find("chosen"), name);
		find("detail").hidden = false;
		find("new-minutes").value = "";
		find("show-report").onclick = () => showReport(name, until);
		find("save-log").onclick = event => act(event.target, `save the log of ${name}`,
			() => download(`${name}.jsonl`, `/vmm${pathOf(name)}/audit`));
		find("retime").onsubmit = event => {
			event.preventDefault();
			this.setTimeout(find("new-minutes").valueAsNumber * 60);
		};
		followEvents(name, until, event => {
			this.lastEvent = event;
			this.drawState();
		});
		this.refreshUsage = poll(2000, until, signal => this.readUsage(signal), error => {
			this.usageError = error;
			this.drawUsage();
		});
	}

	close() {
		this.closed.abort();
		find("detail").hidden = true;
		for (const id of ["chosen", "facts", "plots", "events"])
			find(id).replaceChildren();
	}

	/* SANDBOX is what the list has of it, if anything. */
	update(sandbox, isStale) {
		const old = this.sandbox?.vmm;

		Object.assign(this, { sandbox, isStale });
		if (sandbox?.vmm.id !== old?.id)
			this.samples = [];
		if (sandbox?.vmm.id !== old?.id || sandbox?.vmm.state !== old?.state) {
			this.isUsageCurrent = false;
			this.refreshUsage();
		}
		this.drawState();
		this.drawUsage();
	}

	async readUsage(signal) {
		if (!this.sandbox)
			return;
		const last = this.samples.at(-1);
		const path = `${pathOf(this.name)}/metrics?start=${last?.timestampUnix ?? 0}`;
		const more = await callForJson("GET", path, { signal });

		this.samples = this.samples.concat(more.filter(
			sample => !last || sample.timestamp > last.timestamp)).slice(-MAX_SAMPLES);
		this.isUsageCurrent = true;
	}

	async setTimeout(seconds) {
		const { name } = this, { action, leftMs } = this.sandbox.vmm.timeout;
		const button = find("retime").querySelector("button"), body = { timeout: seconds };
		const time = roughly(seconds * 1000);
		const isRisky = action === "kill" && seconds * 1000 < leftMs;

		if (isRisky && !await confirmed(`Shorten the timeout of ${name}?`,
			`It will be deleted with its disk in ${time}.`, "Shorten"))
			return;
		await act(button, `set the timeout of ${name}`, async () => {
			await call("POST", `${pathOf(name)}/timeout`, { body })
				.finally(this.refresh);
			announce(`The timeout of ${name} is in ${time}.`);
		});
	}

	drawState() {
		const { sandbox } = this, more = sandbox?.vmm;
		const isRemoved = !sandbox && this.lastEvent === "removed";
		const state = more?.state ?? (isRemoved ? "removed" : "unlisted");
		const canRetime = sandbox?.state === "running" && more.madeBy === "server" &&
			more.timeout;

		showState(find("chosen-state"), state, sandbox && this.isStale);
		setText(find("facts"), isRemoved ? "Its disk has been deleted. Its log is kept." :
			sandbox && join(" · ", timeoutOf(sandbox), more.reason, labelsOf(sandbox)));
		if (!canRetime && find("retime").contains(document.activeElement))
			find("chosen").focus();
		find("retime").hidden = !canRetime;
	}

	/* Why the figures are not those of the present, if they are not. */
	doubtUsage() {
		if (this.isStale || this.usageError)
			return this.usageError?.message ?? "The server cannot be reached";
		return this.sandbox.vmm.state === "running" ? "" : "The sandbox is not running";
	}

	drawUsage() {
		const doubt = this.sandbox && this.doubtUsage();
		const isLive = !doubt && this.isUsageCurrent;

		setText(find("usage-note"), doubt && (this.samples.length || this.usageError) ?
			`${doubt}, so these figures are not live.` : "");
		find("plots").replaceChildren(...plots(this.samples, isLive));
	}
}
