/* vmm doctor: can this host run guests, and how safely? */
#include "cli.h"
#include "options.h"
#include "vmm.h"

struct doctor {
	bool json, help, failed;
	unsigned count;
};

static const char usage[] =
	"usage: vmm doctor [--json]\n"
	"\n"
	"Checks KVM, the jail, io_uring, and what guests share through the CPU and memory.\n"
	"Exits 0 if this host can run guests, even with warnings, and 125 if it cannot.\n";

static const struct option_spec options[] = {
	{ "json", 0, OPTION_FLAG, offsetof(struct doctor, json), NULL,
	  "print an array of findings" },
	{ "help", 'h', OPTION_FLAG, offsetof(struct doctor, help), NULL, "show this" },
	{ 0 },
};

/* libvmm's text is UTF-8 with no control characters, so only these two need escaping. */
static void print_json_text(const char *text)
{
	for (; *text; text++)
		printf("%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
}

static void print_finding(void *context, const char *subject, enum vmm_verdict verdict,
			  const char *detail)
{
	static const char *const verdicts[] = {
		[VMM_VERDICT_OK] = "ok",
		[VMM_VERDICT_WARNING] = "warning",
		[VMM_VERDICT_FAILURE] = "failure",
	};
	struct doctor *doctor = context;

	doctor->failed |= verdict == VMM_VERDICT_FAILURE;
	if (!doctor->json) {
		printf("%-8s %-13s %s\n", verdicts[verdict], subject, detail);
		return;
	}
	printf("%s\n  {\"subject\": \"%s\", \"verdict\": \"%s\", \"detail\": \"",
	       doctor->count++ ? "," : "[", subject, verdicts[verdict]);
	print_json_text(detail);
	printf("\"}");
}

int command_doctor(char **words)
{
	struct doctor doctor = { 0 };
	struct vmm_error error;
	struct error err;

	words = options_parse(options, words, &doctor, &err);
	if (!words)
		return say("%s", err.text);
	if (*words)
		return say("doctor takes no argument, and got %s", *words);
	if (doctor.help) {
		options_print_help(usage, options);
		return EXIT_SUCCESS;
	}
	int result = vmm_doctor(print_finding, &doctor, &error);
	if (doctor.count)
		printf("\n]\n");
	if (result < 0)
		return say("%s", error.message);
	return doctor.failed ? EXIT_VMM_FAILED : EXIT_SUCCESS;
}
