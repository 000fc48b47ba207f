/*
 * Makes all of the page's elements. Data gets in only as text nodes, and what is built is bounded:
 * a long text is clipped, a long list has pages, and a fold is empty while it is closed.
 */
/* global counted, numeral, stringify */
/* exported visible, h, svg, multiline, clipped, badge, note, fold, paged, properties, searchBox */

const MAX_CHARACTERS = 65536;
const MAX_MARKED_ESCAPES = 16;
const UNSEEN = "\\p{Cc}\\p{Cf}\\p{Cs}\\p{Zl}\\p{Zp}\\p{Default_Ignorable_Code_Point}";
const UNSEEN_IN_LINE = new RegExp(`([${UNSEEN}]+)`, "gu");
const UNSEEN_IN_BLOCK = new RegExp(`((?:(?![\t\n])[${UNSEEN}])+)`, "gu");

function escapeCharacter(character) {
	const code = character.codePointAt(0), hex = code.toString(16);

	return { 9: "\\t", 10: "\\n", 13: "\\r" }[code] ??
		(code < 0x80 ? `\\x${hex.padStart(2, "0")}` : `\\u{${hex}}`);
}

function visible(text, unseen = UNSEEN_IN_LINE) {
	return text.replace(unseen, run => Array.from(run, escapeCharacter).join(""));
}

function clipped(text, limit) {
	if (text.length <= limit)
		return text;
	return `${text.slice(0, limit)}… (${counted(text.length - limit, "more character")})`;
}

/* Escapes are marked, so that a name cannot pass off a backslash of its own as one. */
function textNodes(text, unseen) {
	const parts = clipped(text, MAX_CHARACTERS).split(unseen);
	const rest = parts.splice(2 * MAX_MARKED_ESCAPES).join("");
	const nodes = parts.map((part, i) => i % 2 ? h("span.escape", visible(part)) : part);

	return [...nodes, visible(rest, unseen)].filter(Boolean);
}

function fill(element, contents) {
	for (const content of contents.flat(Infinity).filter(Boolean))
		if (typeof content === "string")
			element.append(...textNodes(content, UNSEEN_IN_LINE));
		else if (content instanceof Node)
			element.append(content);
		else
			for (const [name, value] of Object.entries(content))
				if (name.startsWith("on"))
					element.addEventListener(name.slice(2), value);
				else
					element.setAttribute(name, value);
	return element;
}

/* h("tag.class", ...) takes texts, nodes, lists and objects of attributes. It skips falsy ones. */
function h(selector, ...contents) {
	const [tag, ...classes] = selector.split(".");

	return fill(document.createElement(tag),
		[classes.length && { class: classes.join(" ") }, contents]);
}

function svg(tag, ...contents) {
	return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), contents);
}

/* Text that keeps its tabs and newlines. */
function multiline(text) {
	const fragment = new DocumentFragment();

	fragment.append(...textNodes(text, UNSEEN_IN_BLOCK));
	return fragment;
}

/* A tone is "good", "warn", "bad" or "plain". */
function badge(tone, text) {
	return text && h(`span.badge.${tone}`, text);
}

function note(tone, ...contents) {
	return h(`p.note.${tone}`, contents);
}

function fold(heading, makeBody, isOpen = false) {
	const details = h("details", h("summary", heading));
	let body;
	const update = () => {
		if (details.open) {
			body ??= details.appendChild(h("div.body", makeBody()));
		} else {
			body?.remove();
			body = undefined;
		}
	};

	details.open = isOpen;
	update();
	return fill(details, [{ ontoggle: update }]);
}

/* DRAW makes what goes in CONTAINER for one item. */
function paged(container, items, size, draw) {
	const last = Math.ceil(items.length / size) - 1;
	let page = 0;

	if (last <= 0)
		return fill(container, items.map(draw));
	const place = h("span", { role: "status" });
	const steps = { First: -Infinity, Previous: -1, Next: 1, Last: Infinity };
	const buttons = Object.entries(steps).map(([label, step]) => h("button", label, {
		onclick() {
			turn(page + step);
			if (pages.getBoundingClientRect().top < 0)
				pages.scrollIntoView();
		},
	}));
	const pages = h("div.pages", h("div.pager", place, buttons), container);

	function turn(to) {
		page = Math.max(0, Math.min(to, last));
		const first = page * size, shown = items.slice(first, first + size);

		container.replaceChildren();
		fill(container, shown.map(draw));
		place.textContent = `${numeral(first + 1)}–${numeral(first + shown.length)} of ` +
			numeral(items.length);
		/* A button with the `disabled` attribute would lose the keyboard's focus. */
		buttons.forEach((button, i) => button.ariaDisabled = page === (i < 2 ? 0 : last));
	}
	turn(0);
	return pages;
}

/* A table of names and values, which may be any JSON. */
function properties(entries) {
	const lines = value => !Array.isArray(value) ? stringify(value) :
		multiline(value.map(item => visible(stringify(item))).join("\n"));

	return paged(h("dl"), entries.filter(([, value]) => value !== undefined), 50,
		([name, value]) => [h("dt", name), h("dd", lines(value))]);
}

/* ONSEARCH gets the words in lower case, once for all keys that came during a frame. */
function searchBox(label, onsearch) {
	let frame;

	return h("input", {
		type: "search", placeholder: label, "aria-label": label,
		oninput({ target }) {
			cancelAnimationFrame(frame);
			frame = requestAnimationFrame(() => onsearch(target.value.toLowerCase()));
		},
	});
}
