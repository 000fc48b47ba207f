/*
 * Fills a run's directory of evidence once its supervisor has exited. This is a process in a
 * session of its own, so that the evidence is written even if the caller has been killed.
 */
#pragma once

#include "diff_protocol.h"

int collector_run(const struct evidence_request *request, struct error *err);
