/* The bzImage header is described in the kernel's Documentation/arch/x86/boot.rst. */
#include "kernel_image.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

#include "fd.h"
#include "layout.h"

#define SETUP_MAGIC 0x53726448 /* "HdrS" */
#define SETUP_VERSION_64_BIT 0x020c
#define SETUP_SECTOR 512U
#define ENTRY_64_OFFSET 0x200

union first_page {
	Elf64_Ehdr elf;
	struct boot_params params;
	char bytes[sizeof(struct boot_params)];
};

static int add_segment(struct kernel_image *image, struct kernel_segment segment,
		       uint64_t memory_size, uint64_t file_size, struct error *err)
{
	if (!range_fits(segment.file_offset, segment.size, file_size))
		return fail(err, "is truncated: it ends after %lu bytes, within its code or data",
			    file_size);
	if (segment.address.value < LAYOUT_KERNEL_MIN || segment.size > memory_size ||
	    !range_fits(segment.address.value, memory_size, LAYOUT_HOLE_START))
		return fail(err, "cannot be loaded: it wants %lu bytes at %#lx", memory_size,
			    segment.address.value);
	if (image->segment_count == ARRAY_LEN(image->segments))
		return fail(err, "has more than %zu segments", ARRAY_LEN(image->segments));
	image->segments[image->segment_count++] = segment;
	image->end.value = MAX(image->end.value, segment.address.value + memory_size);
	return 0;
}

static const char *machine_name(const Elf64_Ehdr *elf)
{
	switch (elf->e_machine) {
	case EM_386:
		return "32-bit x86";
	case EM_ARM:
		return "32-bit Arm";
	case EM_AARCH64:
		return "arm64";
	case EM_RISCV:
		return "RISC-V";
	default:
		return "another architecture";
	}
}

static int inspect_elf(int fd, const Elf64_Ehdr *elf, uint64_t file_size,
		       struct kernel_image *image, struct error *err)
{
	if (file_size < sizeof(*elf))
		return fail(err, "is truncated: it ends within its ELF header");
	if (elf->e_machine != EM_X86_64 || elf->e_ident[EI_CLASS] != ELFCLASS64)
		return fail(err, "is for %s; vmm boots x86-64 kernels", machine_name(elf));
	for (unsigned i = 0; i < elf->e_phnum; i++) {
		Elf64_Phdr part;

		if (fd_read_at(fd, &part, sizeof(part), elf->e_phoff + i * sizeof(part)) !=
		    sizeof(part))
			return fail(err, "is truncated: it ends within its ELF header");
		if (elf->e_type != ET_EXEC || part.p_type == PT_INTERP || part.p_type == PT_TLS)
			return fail(err, "is a program or a library, not a kernel");
		struct kernel_segment segment = { part.p_offset, part.p_filesz, GPA(part.p_paddr) };
		if (part.p_type == PT_LOAD && part.p_memsz &&
		    add_segment(image, segment, part.p_memsz, file_size, err) < 0)
			return -1;
	}
	if (elf->e_entry < LAYOUT_KERNEL_MIN || elf->e_entry >= image->end.value)
		return fail(err, "is not a kernel: its entry point is outside what it loads");

	image->entry = GPA(elf->e_entry);
	image->header = (struct setup_header){ .header = SETUP_MAGIC,
					       .version = SETUP_VERSION_64_BIT,
					       .cmdline_size = 2047,
					       .initrd_addr_max = INT32_MAX };
	return 0;
}

static int inspect_bzimage(const struct setup_header *header, uint64_t file_size,
			   struct kernel_image *image, struct error *err)
{
	if (header->version < SETUP_VERSION_64_BIT || !(header->xloadflags & XLF_KERNEL_64))
		return fail(err, "has no 64-bit entry point; vmm boots x86-64 kernels");
	struct kernel_segment segment = {
		.file_offset = (uint64_t)SETUP_SECTOR * ((header->setup_sects ?: 4) + 1U),
		.size = (uint64_t)header->syssize * 16,
		.address = GPA(header->pref_address),
	};
	/* The header counts whole 16-byte paragraphs, but the file may not be padded. */
	if (segment.file_offset + segment.size - file_size < 16)
		segment.size = file_size - segment.file_offset;

	image->entry = GPA(segment.address.value + ENTRY_64_OFFSET);
	image->header = *header;
	return add_segment(image, segment, MAX(header->init_size, segment.size), file_size, err);
}

int kernel_image_inspect(int fd, struct kernel_image *image, struct error *err)
{
	union first_page first = { .bytes = { 0 } };
	off_t size = lseek(fd, 0, SEEK_END);

	*image = (struct kernel_image){ 0 };
	if (size < 0 || fd_read_at(fd, &first, sizeof(first), 0) < 0)
		return fail_errno(err, "cannot be read");
	if (memcmp(first.bytes, ELFMAG, SELFMAG) == 0)
		return inspect_elf(fd, &first.elf, (uint64_t)size, image, err);
	if (first.params.hdr.header == SETUP_MAGIC)
		return inspect_bzimage(&first.params.hdr, (uint64_t)size, image, err);
	if (memcmp(first.bytes + 56, "ARM\x64", 4) == 0 ||
	    memcmp(first.bytes + 56, "RSC\x05", 4) == 0)
		return fail(err, "is for %s; vmm boots x86-64 kernels",
			    first.bytes[56] == 'A' ? "arm64" : "RISC-V");
	if (size < (off_t)sizeof(first))
		return fail(err, "is truncated, or no kernel: it has only %ld bytes", size);
	return fail(err, "is neither an ELF vmlinux nor a bzImage");
}
