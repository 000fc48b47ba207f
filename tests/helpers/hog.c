/* hog processes|memory: takes all that it can get, and never gives up. Only for a guest. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define STEP_BYTES (1 << 20)

int main(int argc, char **argv)
{
	char name[16] = "";

	if (argc != 2 || gethostname(name, sizeof(name)) < 0 || strcmp(name, "sandbox") != 0)
		return EXIT_FAILURE;
	while (strcmp(argv[1], "processes") == 0)
		if (fork() == 0)
			setsid();
	for (;;)
		(void)mmap(NULL, STEP_BYTES, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
}
