/* Hardware-reduced ACPI tables that describe the machine of layout.h. */
#pragma once

#include "util.h"

#define ACPI_MAX_BYTES 4096

/* BYTES is zeroed, and the guest will see it at LAYOUT_ACPI. The RSDP comes first. */
void acpi_write(uint8_t bytes[ACPI_MAX_BYTES], unsigned cpus, unsigned disks);
