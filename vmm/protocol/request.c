/* A request is stored as "name=value" strings, each with its NUL. Defaults are left out. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fd.h"
#include "supervisor_protocol.h"
#include "text.h"

/* clang-format off */
#define MEMBER(type, path) { #path "=", type, offsetof(struct request, path) }
/* clang-format on */

static const struct member {
	const char *prefix;
	enum {
		NUMBER,
		STRING,
		LIST
	} type;
	size_t offset;
} members[] = {
	MEMBER(STRING, config.kernel),
	MEMBER(STRING, config.initrd),
	MEMBER(STRING, config.append),
	MEMBER(STRING, config.rootfs),
	MEMBER(LIST, config.disks),
	MEMBER(NUMBER, config.cpus),
	MEMBER(NUMBER, config.memory_bytes),
	MEMBER(STRING, config.vsock),
	MEMBER(STRING, config.tap),
	MEMBER(STRING, config.ip),
	MEMBER(STRING, config.gateway),
	MEMBER(NUMBER, config.jail),
	MEMBER(NUMBER, config.boot_timeout_ms),
	MEMBER(LIST, command.arguments),
	MEMBER(LIST, command.environment),
	MEMBER(STRING, command.directory),
	MEMBER(STRING, command.user),
	MEMBER(NUMBER, command.timeout_ms),
	MEMBER(NUMBER, command.rows),
	MEMBER(NUMBER, command.columns),
};

union value {
	uint64_t number;
	const char *string;
	const char **list;
};

static void write_member(FILE *file, const struct member *member, const union value *value)
{
	if (member->type == NUMBER && value->number)
		fprintf(file, "%s%lu%c", member->prefix, value->number, '\0');
	if (member->type == STRING && value->string)
		fprintf(file, "%s%s%c", member->prefix, value->string, '\0');
	if (member->type == LIST && value->list)
		for (const char **item = value->list; *item; item++)
			fprintf(file, "%s%s%c", member->prefix, *item, '\0');
}

int request_write(const struct request *request, struct error *err)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	if (!file)
		return fail_errno(err, "cannot store the request");
	FOR_EACH (member, members)
		write_member(file, member, (const void *)((const char *)request + member->offset));
	bool complete = !ferror(file);
	AUTO_CLOSE int fd = memfd_create("request", MFD_CLOEXEC);
	if (fclose(file) != 0 || !complete || fd < 0 || fd_write_all(fd, text, size) < 0)
		return fail_errno(err, "cannot store the request");
	return fd_take(&fd);
}

/* A list's items are adjacent. Returns where the member's strings end, or NULL. */
static const char *read_member(const char *next, const struct member *member, union value *value)
{
	size_t count = 0, skip = strlen(member->prefix);
	const char *end = next;

	for (; text_after(end, member->prefix); end += strlen(end) + 1)
		count++;
	if (!count)
		return end;
	if (member->type == NUMBER)
		return text_to_number(next + skip, UINT64_MAX, &value->number) ? end : NULL;
	if (member->type == STRING) {
		value->string = next + skip;
		return end;
	}
	value->list = calloc(count + 1, sizeof(*value->list));
	for (size_t i = 0; value->list && i < count; i++, next += strlen(next) + 1)
		value->list[i] = next + skip;
	return value->list ? end : NULL;
}

int request_read(int fd, struct request *request, struct error *err)
{
	off_t size = lseek(fd, 0, SEEK_END);

	/* Two more NULs end the last string and the whole, whatever the file holds. */
	if (size < 0 || ftruncate(fd, size + 2) < 0)
		return fail_errno(err, "cannot read the request");
	const char *next = mmap(NULL, (size_t)size + 2, PROT_READ, MAP_PRIVATE, fd, 0);
	if (next == MAP_FAILED)
		return fail_errno(err, "cannot read the request");
	*request = (struct request){ 0 };
	FOR_EACH (member, members) {
		next = read_member(next, member, (void *)((char *)request + member->offset));
		if (!next)
			return fail(err, "cannot read the request at %s", member->prefix);
	}
	return *next ? fail(err, "libvmm is newer than its supervisor, which lacks %s", next) : 0;
}
