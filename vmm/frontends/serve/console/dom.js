/* Text only ever becomes a text node. */

export const find = id => document.getElementById(id);

export function element(tag, properties, ...children) {
	const made = Object.assign(document.createElement(tag), properties);

	made.append(...children);
	return made;
}

/* Controls and changes of direction are shown, and not obeyed. */
export function visible(text) {
	return text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, letter => letter === "\n" ?
		"\\n" : `\\u{${letter.codePointAt(0).toString(16)}}`);
}

export function setText(node, text) {
	if (node.textContent !== text)
		node.textContent = text;
}

export function bytes(count) {
	const units = ["B", "KiB", "MiB", "GiB", "TiB"];
	const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), units.length - 1);

	return `${Number((count / 1024 ** power).toFixed(1))} ${units[power]}`;
}

export function duration(ms) {
	const seconds = Math.max(Math.round(ms / 1000), 0);
	const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(
		([least]) => seconds >= 2 * least) ?? [1, "s"];

	return `${Math.round(seconds / size)} ${unit}`;
}

export function clock(time) {
	return new Date(time).toLocaleTimeString("en-GB");
}
