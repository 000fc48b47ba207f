/* The tree of changes. A directory's entries are worked out only when it is opened. */
/* global h, badge, note, fold, paged, clipped, searchBox, join, known, numeral, counted, bytes */
/* global privileges, changeMark, changeNotes, changeBody */
/* exported changesView */

const CHANGE_KINDS = ["added", "modified", "deleted"];
const ROWS_AT_FIRST = 40;
const DEPTH_AT_FIRST = 8;

/* Returns the length of the directory prefix that all these paths share. */
function sharedEnd(changes) {
	let shared = changes[0].path;

	for (const { path } of changes)
		while (!path.startsWith(shared))
			shared = shared.slice(0, shared.lastIndexOf("/", shared.length - 2) + 1);
	return shared.lastIndexOf("/") + 1;
}

/*
 * Each entry has a `name`, and its `own` change, those `below` it, or both. Names that are not
 * UTF-8 can look the same as others, and get an entry each.
 */
function listEntries(changes, start) {
	const entries = [], byName = new Map();

	for (const change of changes) {
		const end = change.path.indexOf("/", start);
		const name = change.path.slice(start, end < 0 ? undefined : end);
		let entry = byName.get(name);

		if (!entry || (end < 0 && entry.own)) {
			entries.push(entry = { name, below: [], end: start + name.length + 1 });
			byName.set(name, entry);
		}
		if (end < 0)
			entry.own = change;
		else
			entry.below.push(change);
	}
	for (const entry of entries.filter(({ own }) => !own)) {
		entry.end = sharedEnd(entry.below);
		entry.name = entry.below[0].path.slice(start, entry.end - 1);
	}
	return entries.sort((a, b) => Boolean(b.below.length) - Boolean(a.below.length));
}

function entriesOf(directory) {
	return directory.entries ??= listEntries(directory.below, directory.end);
}

/* Opens directories level by level, for as long as the rows fit on about a screen. */
function openAtFirst(root) {
	let level = entriesOf(root), rows = level.length;

	for (let depth = 0; depth < DEPTH_AT_FIRST && rows < ROWS_AT_FIRST; depth++)
		level = level.flatMap(entry => {
			const entries = entriesOf(entry);

			entry.isOpen = entries.length > 0 && rows + entries.length <= ROWS_AT_FIRST;
			rows += entry.isOpen ? entries.length : 0;
			return entry.isOpen ? entries : [];
		});
}

function countKinds(changes) {
	return CHANGE_KINDS.map(kind => {
		const count = changes.filter(({ change }) => change === kind).length;

		return count && h(`span.${kind}`, `${numeral(count)} ${kind}`);
	});
}

function isPrivileged(change) {
	return privileges(change).length > 0;
}

function entryBody(entry) {
	const { own, below } = entry;

	if (!below.length)
		return changeBody(own);
	return [own && fold(h("span.quiet", "this entry itself"), () => changeBody(own)),
		directoryView(entry)];
}

function entryRow(entry) {
	const { own, below } = entry, privileged = below.filter(isPrivileged).length;
	const isDirectory = below.length || (own.after ?? own.before)?.type === "directory";

	return fold([
		own && changeMark(own),
		h("code.name", clipped(entry.name, 300), isDirectory && "/"),
		privileged && badge("bad", `${numeral(privileged)} privileged`),
		own && changeNotes(own),
		below.length && h("span.figures", countKinds(below)),
	], () => entryBody(entry), entry.isOpen);
}

function directoryView(directory) {
	return paged(h("div"), entriesOf(directory), 100, entryRow);
}

function tree(changes) {
	const root = { below: changes, end: 1 };

	if (!changes.length)
		return h("p.empty", "No change matches.");
	openAtFirst(root);
	return h("div.tree", directoryView(root));
}

function isOfKind(change, kind) {
	return kind === "privileged" ? isPrivileged(change) : ["all", change.change].includes(kind);
}

function filteredTree(changes) {
	const panel = h("div.panel");
	const kinds = h("select", { "aria-label": "Kind of change", onchange: draw },
		["all", ...CHANGE_KINDS, "privileged"].map(kind => h("option", kind)));
	let words = "";

	function draw() {
		const kind = kinds.value;

		panel.replaceChildren(tree(changes.filter(change =>
			isOfKind(change, kind) && change.path.toLowerCase().includes(words))));
	}
	if (!changes.length)
		return h("p.panel.empty", "No changed file was found.");
	draw();
	return [
		h("div.controls", searchBox("Filter paths", typed => {
			words = typed;
			draw();
		}), kinds, h("span.figures", countKinds(changes))),
		panel,
	];
}

function blocksInWords(count, { size }) {
	return join(" ", counted(count, "block") ?? "An unknown number of blocks",
		known`(${bytes(count * size)})`);
}

function caveats({ changes, complete, clean, warnings = [], blocks = {}, filesystem }) {
	const privileged = changes.filter(isPrivileged);
	const examples = privileged.slice(0, 3).map(({ path }) => clipped(path, 100));

	return [
		complete === false && note("bad", "This diff is partial: changes may be missing."),
		clean === false && note("warn", "The disk was unclean: the guest did not flush ",
			"it, so its last writes may be missing."),
		paged(h("div"), warnings, 5, warning => note("warn", warning)),
		filesystem && blocks.unowned && note("warn", "Changed, but part of no file: ",
			`${blocksInWords(blocks.unowned, blocks)}.`),
		privileged[0] && note("bad", counted(privileged.length, "file has", "files have"),
			" a set-id bit or capabilities: ", h("code", examples.join(", ")),
			privileged.length > examples.length && ", …"),
	];
}

function changesView(diff) {
	if (diff.absence !== undefined)
		return note("plain", `There is no diff: ${diff.absence}`);
	const { blocks = {} } = diff;
	const theirs = diff.changes.filter(({ ours }) => !ours);
	const ours = diff.changes.filter(change => change.ours);

	return [
		caveats(diff),
		diff.filesystem ? filteredTree(theirs) : note("plain",
			"The root is not read as ext4, so only its blocks are compared: ",
			`${blocksInWords(blocks.changed, blocks)} changed.`),
		ours[0] && h("div.panel.ours", fold(
			`${counted(ours.length, "change")} by vmm's own agent`, () => tree(ours))),
		h("p.quiet", `From ${known`the snapshot ${diff.since}` ?? "the start"}`,
			known` to the snapshot ${diff.until}`, ", read on the host from the ",
			"disk's blocks. The log's verdict does not cover this diff."),
	];
}
