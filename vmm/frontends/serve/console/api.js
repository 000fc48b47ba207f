/*
 * Calls to the server. The key travels in a header and never in a cookie, so no other site can act
 * with it. A call whose signal has been aborted never returns, so a late answer changes nothing.
 */

const STORED_KEY = "vmm-key";
const SLOW_MS = 4000;
const READ_TIMEOUT_MS = 30000;
const ACTION_TIMEOUT_MS = 180000;
const SILENCE = "The server does not answer";

let session = new AbortController();

export const hasKey = () => sessionStorage.getItem(STORED_KEY) !== null;

/* It is aborted when the key is forgotten. */
export const sessionSignal = () => session.signal;

export function forgetKey() {
	sessionStorage.removeItem(STORED_KEY);
	session.abort();
	session = new AbortController();
}

export function keepKey(key) {
	forgetKey();
	sessionStorage.setItem(STORED_KEY, key.trim().replace(/[^!-~]/g, "?"));
}

export const pathOf = name => `/sandboxes/${encodeURIComponent(name)}`;

function refusal(response, text) {
	let message = `The server answered ${response.status}`;

	try {
		message = JSON.parse(text).message ?? message;
	} catch {
		/* A proxy's answer need not be JSON. */
	}
	return Object.assign(new Error(message), { status: response.status });
}

/*
 * Returns the answer's text. An error has the `status` of the answer, if there was one. When the
 * key is refused, the window gets a "wrong-key" event.
 */
export async function call(method, path, { body, signal = session.signal } = {}) {
	const timeout = AbortSignal.timeout(method === "GET" ? READ_TIMEOUT_MS : ACTION_TIMEOUT_MS);
	let response, text;

	try {
		response = await fetch(path, {
			method,
			cache: "no-store", /* or it would wait for an older call to the same path */
			headers: { "X-API-Key": sessionStorage.getItem(STORED_KEY) ?? "" },
			body: JSON.stringify(body),
			signal: AbortSignal.any([signal, timeout]),
		});
		text = await response.text();
	} catch {
		throw new Error(SILENCE);
	}
	signal.throwIfAborted();
	if (response.status === 401)
		dispatchEvent(new Event("wrong-key"));
	if (!response.ok)
		throw refusal(response, text);
	return text;
}

export async function callForJson(method, path, options) {
	return JSON.parse(await call(method, path, options));
}

/*
 * Does WORK now and after each rest, while the page is visible and until the signal UNTIL is
 * aborted. ONOUTCOME gets an error when a round has failed or is slow, and nothing when it has
 * succeeded. Returns a function that drops the round under way and does a new one.
 */
export function poll(restMs, until, work, onOutcome) {
	let round, timer;

	async function run() {
		round?.abort();
		clearTimeout(timer);
		if (until.aborted || document.hidden)
			return;
		round = new AbortController();
		const signal = AbortSignal.any([until, round.signal]);
		const tell = error => signal.aborted || onOutcome(error);
		const slow = setTimeout(tell, SLOW_MS, new Error(SILENCE));

		await work(signal).then(() => tell(), tell);
		clearTimeout(slow);
		if (!signal.aborted)
			timer = setTimeout(run, restMs);
	}
	document.addEventListener("visibilitychange", run, { signal: until });
	run();
	return run;
}
