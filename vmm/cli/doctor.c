/* vmm doctor: can this host run guests, and how safely? */
#include "listing.h"

struct doctor {
	json_t *findings; /* This is NULL unless they are wanted as JSON. */
	bool failed;
};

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
	if (doctor->findings)
		json_array_append_new(doctor->findings,
				      json_pack("{ss ss ss}", "subject", subject, "verdict",
						verdicts[verdict], "detail", detail));
	else
		printf("%-8s %-13s %s\n", verdicts[verdict], subject, detail);
}

int command_doctor(struct invocation *invocation)
{
	struct doctor doctor = { .findings = invocation->json ? json_array() : NULL };
	struct vmm_error error;

	if (vmm_doctor(print_finding, &doctor, &error) < 0)
		return say("%s", error.message);
	if (doctor.findings)
		listing_print_json(doctor.findings);
	return doctor.failed ? STATUS_FAILED : EXIT_SUCCESS;
}
