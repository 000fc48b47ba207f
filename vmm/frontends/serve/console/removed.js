/* The sandboxes that are gone, each with a link to its log. */
/* global h, date, numeral */
import { callForJson, poll, sessionSignal } from "./api.js";
import { find, setText } from "./page.js";

/* Items stay the same nodes, and so keep the focus. */
function fill({ total, latest }) {
	const list = find("removed-list");
	const old = new Map([...list.children].map(item => [item.dataset.key, item]));

	latest.forEach(({ sandboxID: name, removedAt }, i) => {
		const key = `${name} ${removedAt}`;
		const item = old.get(key) ?? h("li", { "data-key": key },
			h("a.name", { href: `#${name}` }, name), h("time", date(removedAt)));

		if (list.children[i] !== item)
			list.insertBefore(item, list.children[i] ?? null);
	});
	while (list.children[latest.length])
		list.lastChild.remove();
	setText(find("removed-count"), numeral(total));
	setText(find("removed-note"), total <= latest.length ? "" :
		`These are the latest ${latest.length}. For another, add #NAME to the address.`);
}

/* Returns a function that gets the list anew. */
export function followRemoved() {
	fill({ total: 0, latest: [] });
	return poll(15000, sessionSignal(),
		async signal => fill(await callForJson("GET", "/vmm/removed", { signal })),
		error => setText(find("removed-problem"),
			error && `Could not list the removed sandboxes: ${error.message}`));
}
