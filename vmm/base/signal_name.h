/* Parses the names of signals. */
#pragma once

/* Accepts forms such as TERM, SIGTERM and 15, in any case. Returns -1 for any other text. */
int signal_name_parse(const char *text);
