/* Hardware-reduced ACPI tables that describe the machine of layout.h. */
#pragma once

#include "util.h"

#define ACPI_MAX_BYTES 4096

/* BYTES is zeroed, and the guest will see it at LAYOUT_ACPI. The RSDP comes first. */
void acpi_write(uint8_t bytes[ACPI_MAX_BYTES], unsigned cpus, unsigned disks);

#define ACPI_MP_TABLE_BYTES 60

/*
 * Writes an empty MP table, for LAYOUT_MP_TABLE. ACPI has replaced it, but finding one ends Linux's
 * search, which maps and unmaps each 16 bytes of the BIOS area in turn.
 */
void acpi_write_mp_table(uint8_t bytes[ACPI_MP_TABLE_BYTES]);
