/* A sandbox of /vmm/sandboxes in words. */
/* global bytes, counted, duration */

const SOON_MS = 5 * 60e3;
const AT_TIMEOUT = {
	kill: "Deleted with its disk", pause: "Sleeps", "pause-and-resume": "Sleeps", stop: "Stops",
};

/* When the list is stale, nothing is known of the present. */
export function showState(badge, state, isStale) {
	const text = isStale ? `was ${state}` : state;

	badge.className = `state ${isStale ? "" : state}`;
	if (badge.textContent !== text)
		badge.textContent = text;
}

export const roughly = ms => duration(ms < 60e3 ? Math.max(Math.round(ms / 1e3), 1) * 1e3 :
	Math.round(ms / 60e3) * 60e3);

export const sizeOf = ({ cpuCount, memoryMB }) =>
	`${counted(cpuCount, "CPU")}, ${bytes(memoryMB * 2 ** 20)}`;

export const labelsOf = ({ metadata }) =>
	Object.entries(metadata).map(pair => pair.join("=")).join(", ");

export function timeoutOf({ vmm: { timeout, state } }) {
	if (!timeout)
		return "No timeout";
	const action = AT_TIMEOUT[timeout.action], time = roughly(timeout.leftMs);

	return timeout.runs ? `${action} in ${time}` :
		`${action} ${time} after it ${state === "sleeping" ? "wakes" : "starts"}`;
}

export const isDeletedSoon = ({ vmm: { timeout } }) =>
	Boolean(timeout?.runs && timeout.action === "kill" && timeout.leftMs < SOON_MS);
