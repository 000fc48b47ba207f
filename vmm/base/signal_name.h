#pragma once

/* TERM, SIGTERM or 15, in any case. Returns -1 if it is none of those. */
int signal_name_parse(const char *text);
