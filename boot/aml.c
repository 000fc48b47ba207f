#include "aml.h"

#include <string.h>

enum {
	OP_NAME = 0x08,
	OP_DWORD = 0x0c,
	OP_STRING = 0x0d,
	OP_SCOPE = 0x10,
	OP_BUFFER = 0x11,
	OP_PACKAGE = 0x12,
	OP_METHOD = 0x14,
	OP_EXTENDED = 0x5b,
	OP_EXTENDED_DEVICE = 0x82,
	OP_NOTIFY = 0x86,

	RESOURCE_PORTS = 0x47,
	RESOURCE_END = 0x79,
	RESOURCE_MEMORY = 0x86,
	RESOURCE_INTERRUPT = 0x89,
};

#define NAME_BYTES 4
#define LENGTH_BYTES 2 /* enough for constructs below 4 KiB */

static void emit(struct aml *aml, const void *bytes, size_t size)
{
	aml->next = mempcpy(aml->next, bytes, size);
}

#define EMIT(aml, type, ...) emit(aml, (type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }))

static void emit_integer(struct aml *aml, uint32_t value)
{
	EMIT(aml, uint8_t, OP_DWORD);
	EMIT(aml, uint32_t, value);
}

static void emit_named(struct aml *aml, uint8_t op, const char *name)
{
	EMIT(aml, uint8_t, op);
	emit(aml, name, NAME_BYTES);
}

static uint8_t *begin(struct aml *aml, uint8_t op)
{
	EMIT(aml, uint8_t, op, 0, 0);
	return aml->next - LENGTH_BYTES;
}

static uint8_t *begin_named(struct aml *aml, uint8_t op, const char *name)
{
	uint8_t *start = begin(aml, op);

	emit(aml, name, NAME_BYTES);
	return start;
}

void aml_end(struct aml *aml, uint8_t *start)
{
	size_t length = (size_t)(aml->next - start);

	start[0] = (uint8_t)((LENGTH_BYTES - 1) << 6 | (length & 0xf));
	start[1] = (uint8_t)(length >> 4);
}

uint8_t *aml_scope(struct aml *aml, const char *name)
{
	return begin_named(aml, OP_SCOPE, name);
}

uint8_t *aml_device(struct aml *aml, const char *name)
{
	EMIT(aml, uint8_t, OP_EXTENDED);
	return begin_named(aml, OP_EXTENDED_DEVICE, name);
}

uint8_t *aml_method(struct aml *aml, const char *name, uint8_t arguments)
{
	uint8_t *start = begin_named(aml, OP_METHOD, name);

	EMIT(aml, uint8_t, arguments);
	return start;
}

void aml_name_string(struct aml *aml, const char *name, const char *value)
{
	emit_named(aml, OP_NAME, name);
	EMIT(aml, uint8_t, OP_STRING);
	emit(aml, value, strlen(value) + 1);
}

void aml_name_integer(struct aml *aml, const char *name, uint32_t value)
{
	emit_named(aml, OP_NAME, name);
	emit_integer(aml, value);
}

void aml_name_pair(struct aml *aml, const char *name, uint32_t first, uint32_t second)
{
	emit_named(aml, OP_NAME, name);
	uint8_t *package = begin(aml, OP_PACKAGE);
	EMIT(aml, uint8_t, 2);
	emit_integer(aml, first);
	emit_integer(aml, second);
	aml_end(aml, package);
}

void aml_notify(struct aml *aml, const char *name, uint32_t value)
{
	emit_named(aml, OP_NOTIFY, name);
	emit_integer(aml, value);
}

void aml_name_resources(struct aml *aml, struct aml_resources resources)
{
	uint8_t bytes[32];
	struct aml list = { bytes };

	if (resources.port_count) {
		EMIT(&list, uint8_t, RESOURCE_PORTS, 1 /* decodes 16 bits */);
		EMIT(&list, uint16_t, resources.port, resources.port);
		EMIT(&list, uint8_t, 1 /* alignment */, resources.port_count);
	}
	if (resources.size) {
		EMIT(&list, uint8_t, RESOURCE_MEMORY, 9, 0, 1 /* writable */);
		EMIT(&list, uint32_t, resources.address, resources.size);
	}
	if (resources.irq) {
		EMIT(&list, uint8_t, RESOURCE_INTERRUPT, 6, 0, 3 /* a consumer, by edge */, 1);
		EMIT(&list, uint32_t, resources.irq);
	}
	EMIT(&list, uint8_t, RESOURCE_END, 0);

	emit_named(aml, OP_NAME, "_CRS");
	uint8_t *buffer = begin(aml, OP_BUFFER);
	emit_integer(aml, (uint32_t)(list.next - bytes));
	emit(aml, bytes, (size_t)(list.next - bytes));
	aml_end(aml, buffer);
}
