#include "suggestion.h"

#include <string.h>

#include "text.h"

#define MAX_NAME 32

/* Counts the letters to add, drop, change or swap with the next, to turn A into B. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t a_size = strnlen(a, MAX_NAME), b_size = strnlen(b, MAX_NAME);
	size_t cost[MAX_NAME + 1][MAX_NAME + 1] = { 0 };

	for (size_t i = 0; i <= a_size; i++) {
		for (size_t j = 0; j <= b_size; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}
			size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
			best = MIN(best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[a_size][b_size];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
	const char *typed = suggestion->typed;
	size_t distance = edit_distance(typed, candidate);
	bool similar =
		distance <= (strlen(candidate) + 2) / 3 ||
		(strlen(typed) > 2 && (strstr(candidate, typed) || text_after(typed, candidate)));

	/* A name that has only been cut short is more likely meant than one that is misspelt. */
	distance = MIN(distance, MAX_NAME) + (text_after(candidate, typed) ? 0 : MAX_NAME);
	if (similar && (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}
