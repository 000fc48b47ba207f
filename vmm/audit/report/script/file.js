/* One change: its line in the tree, its metadata before and after, and its patch. */
/* global h, badge, note, paged, multiline, join, known, numeral, bytes, stringify */
/* exported privileges, changeMark, changeNotes, changeBody */

const MARKS = new Map([["added", "A"], ["modified", "M"], ["deleted", "D"]]);

const ASPECTS = {
	type: file => file.type,
	mode: file => file.mode,
	owner: file => known`${file.uid}:${file.gid}`,
	size: file => file.type === "file" && known`${numeral(file.size)} B`,
	"SHA-256": file => file.sha256,
	target: file => file.target,
	device: file => file.device,
	capabilities: file => file.capabilities,
	xattrs: file => Object.entries(file.xattrs ?? {}).map(
		([name, value]) => `${name}=${stringify(value)}`).join(" "),
};

/* The privileges that running the file would grant. On a directory, the same bits grant none. */
function privileges({ after }) {
	const mode = after && after.type !== "directory" ? parseInt(after.mode, 8) : 0;

	return [mode & 0o4000 && "setuid", mode & 0o2000 && "setgid", after?.capabilities]
		.filter(Boolean);
}

function changeMark({ change }) {
	return MARKS.has(change) ?
		h(`span.mark.${change}`, { role: "img", "aria-label": change }, MARKS.get(change)) :
		h("span.mark", "?");
}

function changeNotes(change) {
	const file = change.after ?? change.before ?? {};
	const { added_lines: added, removed_lines: removed } = change;
	const isPlain = file.type === "file" || file.type === "directory";

	return [
		privileges(change).map(privilege => badge("bad", privilege)),
		h("span.quiet", join(" · ", !isPlain && (known`→ ${file.target}` ?? file.type),
			change.differs?.filter(aspect => aspect !== "content").join(", "),
			change.binary && join(", ", "binary", bytes(file.size)))),
		h("span.figures",
			added && h("span.added", `+${numeral(added)}`),
			removed && h("span.deleted", `−${numeral(removed)}`)),
	];
}

function metadata(change) {
	const sides = ["before", "after"].filter(side => change[side]);
	const rows = Object.entries(ASPECTS).map(([name, read]) => {
		const values = sides.map(side => read(change[side]) || "");

		return values.some(Boolean) && h(new Set(values).size > 1 ? "tr.differs" : "tr",
			h("th", { scope: "row" }, name), values.map(value => h("td", value)));
	});

	return h("table.metadata", h("tr", h("td"), sides.map(side => h("th", side))), rows);
}

function numberLines(patch) {
	let before = 0, after = 0;

	return patch.replace(/\n$/, "").split("\n").map(text => {
		const hunk = /^@@ -(\d{1,15})\S* \+(\d{1,15})/.exec(text);

		if (hunk)
			[before, after] = [Number(hunk[1]), Number(hunk[2])];
		if (hunk || text.startsWith("\\"))
			return { text, kind: "hunk" };
		if (text.startsWith("+"))
			return { text, kind: "added", after: after++ };
		if (text.startsWith("-"))
			return { text, kind: "deleted", before: before++ };
		return { text, kind: "context", before: before++, after: after++ };
	});
}

function patchView(patch) {
	return paged(h("div.patch"), numberLines(patch), 300, line => h(`div.${line.kind}`,
		h("span", line.before?.toString()), h("span", line.after?.toString()),
		h("code", multiline(line.text))));
}

function changeBody(change) {
	return h("div.change",
		h("p", h("code", change.path), known` (in hex, ${change.path_hex})`),
		change.patch && patchView(change.patch),
		change.patch_cut && note("warn", "The patch is too long to be here in full. See ",
			h("code", "vmm diff --patch"), "."),
		metadata(change));
}
