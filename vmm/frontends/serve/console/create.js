/* The form that creates a sandbox. */
import { callForJson, poll, sessionSignal } from "./api.js";
import { act, find, setText } from "./page.js";

function fillTemplates(names) {
	const menu = find("template"), picked = menu.value;

	if (String(names) !== String([...menu.options].map(option => option.value)))
		menu.replaceChildren(
			...names.map(name => new Option(name, name, false, name === picked)));
}

/* REFRESH gets the list of sandboxes anew. */
export function startCreateForm(refresh) {
	poll(10000, sessionSignal(), async signal => {
		const templates = await callForJson("GET", "/vmm/templates", { signal });

		fillTemplates(templates.map(template => template.templateID));
	}, error => setText(find("template-problem"),
		error ? `Could not list the templates: ${error.message}` : find("template").length ?
			"" : "There is no template. Add one with vmm image pull."));

	find("create").onsubmit = event => {
		const body = {
			templateID: find("template").value,
			timeout: find("minutes").valueAsNumber * 60,
			autoPause: find("ending").value === "sleep",
		};

		event.preventDefault();
		act(find("create").querySelector("button"), "create a sandbox", async () => {
			const creation = callForJson("POST", "/v2/sandboxes", { body });

			location.hash = (await creation.finally(refresh)).sandboxID;
		});
	};
}
