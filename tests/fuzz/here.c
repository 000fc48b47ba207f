/* Runs each input in the fuzzer's own process, where leaks are looked for too. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_one(&(struct input){ data, size });
	return 0;
}
