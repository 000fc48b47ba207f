/* Drafts a new sandbox's record, claims its name, and gives it its first guest. */
#pragma once

#include "job_state.h"

/* If this fails, nothing has been made. */
int first_boot_claim(struct job *job, struct error *err);

/* Boots, unless the network is not ready yet. The job's phase says which. */
int first_boot_try(struct job *job, struct error *err);

/* Takes the next step of an incoming migration, as snapshot_protocol.h has them. */
int first_boot_proceed(struct job *job, struct error *err);

/* Makes the record that SPEC asks for, and reads its image or its snapshot into ORIGIN. */
int first_boot_draft(struct origin *origin, struct sandbox_spec *spec, struct record *record,
		     struct error *err);
