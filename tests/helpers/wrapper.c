/*
 * Runs the command in the file that has this program's path and ".words", whose words each end with
 * a NUL. It stands in for a script, which cannot be started by its descriptor as a jailed program
 * is.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_WORDS 16

int main(int count, char **arguments)
{
	char path[PATH_MAX], *words[MAX_WORDS + 1] = { 0 };

	snprintf(path, sizeof(path), "%s.words", count ? arguments[0] : "");
	FILE *file = fopen(path, "re");
	if (!file)
		return EXIT_FAILURE;
	int i = 0;
	while (i < MAX_WORDS && getdelim(&words[i], &(size_t){ 0 }, '\0', file) > 0)
		i++;
	words[i] = NULL;
	fclose(file);
	if (words[0])
		execv(words[0], words);
	return EXIT_FAILURE;
}
