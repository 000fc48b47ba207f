/* Puts the page together. */
/* global h, note, visible, join, isPageWhole, readFacts, readRecords, readDiff */
/* global linkRecords, summary, plots, changesView, timeline, setup */

/* A link would not work: in a frame made from srcdoc, a fragment leads to the parent's address. */
function jumpButton(section) {
	const heading = section.querySelector("h2");

	return h("button", heading.textContent, {
		onclick() {
			heading.focus({ preventScroll: true });
			section.scrollIntoView();
		},
	});
}

function main() {
	const facts = readFacts(), records = readRecords(facts), diff = readDiff(facts);
	const create = records.find(record => record.event === "create") ?? {};

	linkRecords(records);
	const sections = Object.entries({
		Usage: plots(records),
		Changes: changesView(diff),
		Timeline: timeline(records),
		Setup: setup(facts, records, create),
	}).map(([title, contents]) => h("section.part", { id: title.toLowerCase() },
		h("h2", { tabindex: -1 }, title), contents));

	document.title = visible(join(" · ", create.options?.name, "vmm report"));
	document.querySelector("main").replaceWith(
		h("nav", h("strong", "vmm report"), sections.map(jumpButton)),
		h("main", !isPageWhole() && note("bad", "This file has been cut short."),
			summary(facts, records, create), sections));
}

main();
