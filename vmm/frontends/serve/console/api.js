/* The key travels in a header and never in a cookie, so no other site can act with it. */

const STORED = "vmm-key";

export const hasKey = () => sessionStorage.getItem(STORED) !== null;
export const keepKey = key => sessionStorage.setItem(STORED, key.trim());
export const forgetKey = () => sessionStorage.removeItem(STORED);

/* An error has the `status` of its answer, if there was one. */
export async function call(method, path, body) {
	const key = sessionStorage.getItem(STORED) ?? "";
	const response = await fetch(path, {
		method,
		headers: { "X-API-Key": key.replace(/[^!-~]/g, "?") },
		body: JSON.stringify(body),
	}).catch(() => {
		throw new Error("The server does not answer.");
	});

	if (response.ok)
		return response;
	const { message } = await response.json().catch(() => ({ message: response.statusText }));
	throw Object.assign(new Error(message), { status: response.status });
}

export async function ask(method, path, body) {
	return (await call(method, path, body)).json();
}

export async function listSandboxes() {
	const sandboxes = [];

	for (let query = ""; query !== null;) {
		const response = await call("GET", `/v2/sandboxes${query}`);
		const next = response.headers.get("X-Next-Token");

		sandboxes.push(...await response.json());
		query = next && `?nextToken=${next}`;
	}
	return sandboxes;
}

/* Does WORK now, and again after each rest, until the function that this returns is called. */
export function repeat(restMs, work, onFailure) {
	let timer, isOver = false;

	async function round() {
		try {
			if (!document.hidden)
				await work(() => isOver);
		} catch (error) {
			if (!isOver)
				onFailure(error);
		}
		if (!isOver)
			timer = setTimeout(round, restMs);
	}
	timer = setTimeout(round);
	return () => {
		isOver = true;
		clearTimeout(timer);
	};
}
