/*
 * Just enough of an assembler for ACPI's byte code (ACPI 6.5, chapter 20) and resource lists
 * (section 6.4). The caller's buffer must be large enough: what we emit has a fixed bound.
 */
#pragma once

#include "util.h"

struct aml {
	uint8_t *next;
};

/* Each of these begins a construct, and returns a pointer for aml_end() to complete it with. */
uint8_t *aml_scope(struct aml *aml, const char *name);
uint8_t *aml_device(struct aml *aml, const char *name);
uint8_t *aml_method(struct aml *aml, const char *name, uint8_t arguments);
void aml_end(struct aml *aml, uint8_t *start);

/* Names have exactly four characters. */
void aml_name_string(struct aml *aml, const char *name, const char *value);
void aml_name_integer(struct aml *aml, const char *name, uint32_t value);
void aml_name_pair(struct aml *aml, const char *name, uint32_t first, uint32_t second);
void aml_notify(struct aml *aml, const char *name, uint32_t value);

/* A resource whose members are zero is left out. */
struct aml_resources {
	uint16_t port;
	uint8_t port_count;
	uint32_t address, size;
	uint32_t irq; /* edge-triggered and active high */
};

void aml_name_resources(struct aml *aml, struct aml_resources resources);
