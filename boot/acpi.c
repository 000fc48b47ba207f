/* The structures are those of ACPI 6.5, section 5.2. Fields that stay zero have no name here. */
#include "acpi.h"

#include <string.h>

#include "aml.h"
#include "layout.h"

#define OEM_ID "VMM   "

#define FADT_NO_POWER_BUTTON BIT(4)
#define FADT_NO_SLEEP_BUTTON BIT(5)
#define FADT_HAS_RESET_REGISTER BIT(10)
#define FADT_HARDWARE_REDUCED BIT(20)
#define PC_NO_VGA BIT(2)
#define PC_NO_MSI BIT(3)
#define PC_NO_CMOS_CLOCK BIT(5)
#define NOTIFY_CHANGED 0x80

struct PACKED rsdp {
	char signature[8];
	uint8_t checksum;
	char oem[6];
	uint8_t revision;
	uint32_t rsdt, length;
	uint64_t xsdt;
	uint8_t extended_checksum, reserved[3];
};

struct PACKED header {
	char signature[4];
	uint32_t length;
	uint8_t revision, checksum;
	char oem[6], oem_table[8];
	uint32_t oem_revision;
	char creator[4];
	uint32_t creator_revision;
};

struct PACKED register_address {
	uint8_t space, bits, first_bit, access_size;
	uint64_t address;
};

#define PORT_REGISTER(port)                                                \
	{                                                                  \
		.space = 1, .bits = 8, .access_size = 1, .address = (port) \
	}

struct PACKED fadt {
	struct header header;
	uint8_t legacy[73];
	uint16_t pc_flags;
	uint8_t reserved;
	uint32_t flags;
	struct register_address reset;
	uint8_t reset_value, arm_flags[2], minor_version;
	uint64_t facs, dsdt;
	struct register_address fixed_hardware[8], sleep_control, sleep_status;
	uint64_t hypervisor;
};

struct PACKED madt {
	struct header header;
	uint32_t local_apic_address, flags;
	struct PACKED {
		uint8_t type, length, id, reserved;
		uint32_t address, first_irq;
	} ioapic;
	struct PACKED madt_cpu {
		uint8_t type, length, uid, apic_id;
		uint32_t enabled;
	} cpus[LAYOUT_MAX_CPUS];
};

struct PACKED tables {
	struct rsdp rsdp;
	struct PACKED {
		struct header header;
		uint64_t fadt, madt;
	} xsdt;
	struct fadt fadt;
	struct madt madt;
	struct header dsdt;
	uint8_t aml[];
};

_Static_assert(sizeof(struct fadt) == 276, "the FADT of revision 6");

#define ADDRESS_OF(member) (LAYOUT_ACPI + offsetof(struct tables, member))

static uint8_t checksum(const void *data, size_t size)
{
	uint8_t sum = 0;

	for (const uint8_t *byte = data; size; size--)
		sum -= *byte++;
	return sum;
}

static void seal(struct header *header, const char *signature, uint8_t revision, size_t length)
{
	*header = (struct header){ .length = (uint32_t)length,
				   .revision = revision,
				   .oem = OEM_ID,
				   .oem_table = "MICROVM ",
				   .oem_revision = LAYOUT_VERSION,
				   .creator = "VMM ",
				   .creator_revision = 1 };
	memcpy(header->signature, signature, sizeof(header->signature));
	header->checksum = checksum(header, length);
}

static uint8_t *begin_device(struct aml *aml, const char *name, const char *hardware_id,
			     uint32_t uid)
{
	uint8_t *device = aml_device(aml, name);

	aml_name_string(aml, "_HID", hardware_id);
	aml_name_integer(aml, "_UID", uid);
	return device;
}

static void add_device(struct aml *aml, const char *name, const char *hardware_id, uint32_t uid,
		       struct aml_resources resources)
{
	uint8_t *device = begin_device(aml, name, hardware_id, uid);

	aml_name_resources(aml, resources);
	aml_end(aml, device);
}

/* Describes the VM generation id, and an event device whose interrupt says that it has changed. */
static void add_generation_id(struct aml *aml)
{
	uint8_t *device = begin_device(aml, "VGEN", "VMM0001", 0);

	aml_name_string(aml, "_CID", "VM_Gen_Counter");
	aml_name_string(aml, "_DDN", "VM_Gen_Counter");
	aml_name_pair(aml, "ADDR", LAYOUT_GENERATION_ID, 0);
	aml_end(aml, device);

	device = begin_device(aml, "GED0", "ACPI0013", 0);
	aml_name_resources(aml, (struct aml_resources){ .irq = LAYOUT_IRQ_GENERATION_ID });
	uint8_t *method = aml_method(aml, "_EVT", 1);
	aml_notify(aml, "VGEN", NOTIFY_CHANGED);
	aml_end(aml, method);
	aml_end(aml, device);
}

static void write_dsdt(struct tables *tables, unsigned disks)
{
	struct aml aml = { tables->aml };

	aml_name_pair(&aml, "_S5_", LAYOUT_SLEEP_TYPE_OFF, 0);
	uint8_t *bus = aml_scope(&aml, "_SB_");
	add_device(&aml, "COM1", "PNP0501", 0,
		   (struct aml_resources){
			   .port = LAYOUT_PORT_SERIAL, .port_count = 8, .irq = LAYOUT_IRQ_SERIAL });
	add_device(&aml, "PANC", "QEMU0001", 0,
		   (struct aml_resources){ .port = LAYOUT_PORT_PANIC, .port_count = 1 });
	add_generation_id(&aml);
	for (unsigned slot = 0; slot < LAYOUT_SLOT_COUNT; slot++)
		if (layout_slot_is_filled(slot, disks))
			add_device(&aml, (char[]){ 'V', 'I', 'O', (char)('A' + slot) }, "LNRO0005",
				   slot,
				   (struct aml_resources){ .address = layout_slot_address(slot),
							   .size = LAYOUT_VIRTIO_STRIDE,
							   .irq = LAYOUT_IRQ_VIRTIO + slot });
	aml_end(&aml, bus);
	seal(&tables->dsdt, "DSDT", 2, (size_t)(aml.next - (uint8_t *)&tables->dsdt));
}

static void write_fadt(struct fadt *fadt)
{
	*fadt = (struct fadt){
		.pc_flags = PC_NO_VGA | PC_NO_MSI | PC_NO_CMOS_CLOCK,
		.flags = FADT_NO_POWER_BUTTON | FADT_NO_SLEEP_BUTTON | FADT_HAS_RESET_REGISTER |
			 FADT_HARDWARE_REDUCED,
		.reset = PORT_REGISTER(LAYOUT_PORT_RESET),
		.reset_value = LAYOUT_RESET_VALUE,
		.dsdt = ADDRESS_OF(dsdt),
		.sleep_control = PORT_REGISTER(LAYOUT_PORT_SLEEP_CONTROL),
		.sleep_status = PORT_REGISTER(LAYOUT_PORT_SLEEP_STATUS),
	};
	seal(&fadt->header, "FACP", 6, sizeof(*fadt));
}

static void write_madt(struct madt *madt, unsigned cpus)
{
	*madt = (struct madt){
		.local_apic_address = LAYOUT_LOCAL_APIC,
		.ioapic = { .type = 1, .length = sizeof(madt->ioapic), .address = LAYOUT_IOAPIC },
	};
	for (uint8_t cpu = 0; cpu < (uint8_t)cpus; cpu++)
		madt->cpus[cpu] = (struct madt_cpu){
			.length = sizeof(struct madt_cpu), .uid = cpu, .apic_id = cpu, .enabled = 1
		};
	seal(&madt->header, "APIC", 5,
	     offsetof(struct madt, cpus) + cpus * sizeof(struct madt_cpu));
}

void acpi_write(uint8_t bytes[ACPI_MAX_BYTES], unsigned cpus, unsigned disks)
{
	struct tables *tables = (struct tables *)bytes;

	write_dsdt(tables, disks);
	write_fadt(&tables->fadt);
	write_madt(&tables->madt, cpus);

	tables->xsdt.fadt = ADDRESS_OF(fadt);
	tables->xsdt.madt = ADDRESS_OF(madt);
	seal(&tables->xsdt.header, "XSDT", 1, sizeof(tables->xsdt));

	tables->rsdp = (struct rsdp){ .signature = "RSD PTR ",
				      .oem = OEM_ID,
				      .revision = 2,
				      .length = sizeof(struct rsdp),
				      .xsdt = ADDRESS_OF(xsdt) };
	tables->rsdp.checksum = checksum(&tables->rsdp, offsetof(struct rsdp, length));
	tables->rsdp.extended_checksum = checksum(&tables->rsdp, sizeof(struct rsdp));
}

/* MultiProcessor Specification 1.4, sections 4.1 and 4.2. */
void acpi_write_mp_table(uint8_t bytes[ACPI_MP_TABLE_BYTES])
{
	struct PACKED {
		char signature[4];
		uint32_t table;
		uint8_t paragraphs, revision, checksum, features[5];
	} pointer = { "_MP_", LAYOUT_MP_TABLE + sizeof(pointer), 1, .revision = 4 };
	struct PACKED {
		char signature[4];
		uint16_t length;
		uint8_t revision, checksum, unused[28];
		uint32_t local_apic_address, extension;
	} table = { "PCMP", sizeof(table), 4, .local_apic_address = LAYOUT_LOCAL_APIC };

	_Static_assert(sizeof(pointer) + sizeof(table) == ACPI_MP_TABLE_BYTES, "both are whole");
	pointer.checksum = checksum(&pointer, sizeof(pointer));
	table.checksum = checksum(&table, sizeof(table));
	memcpy(mempcpy(bytes, &pointer, sizeof(pointer)), &table, sizeof(table));
}
