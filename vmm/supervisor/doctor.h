#pragma once

/* Reports a finding for each thing that decides whether, and how safely, this host runs guests. */
void doctor_examine(void);
