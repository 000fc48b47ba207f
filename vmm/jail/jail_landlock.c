/* Restricts a process with as much of Landlock as the host's kernel has. */
#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fd.h"
#include "jail_private.h"

static bool allow_root(int ruleset, int root, bool is_read_only)
{
	const uint64_t making = LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_MAKE_REG |
				LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_SYM;
	const struct landlock_path_beneath_attr rule = {
		LANDLOCK_ACCESS_FS_READ_DIR |
			(is_read_only ? LANDLOCK_ACCESS_FS_READ_FILE : making),
		root
	};

	return syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

bool jail_enter_landlock(bool may_read, int root, bool is_root_read_only)
{
	/* The rights of each ABI version. Older systems' headers have names for only some. */
	static const struct rights {
		uint64_t files, network, scopes;
	} rights[] = {
		[1] = { BIT(13) - 1, 0, 0 }, [2] = { BIT(14) - 1, 0, 0 },
		[3] = { BIT(15) - 1, 0, 0 }, [4] = { BIT(15) - 1, 3, 0 },
		[5] = { BIT(16) - 1, 3, 0 }, [6] = { BIT(16) - 1, 3, 3 },
	};
	long version =
		syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

	if (version < 1)
		return false;
	struct rights denied = rights[MIN((size_t)version, ARRAY_LEN(rights) - 1)];
	if (may_read)
		denied = (struct rights){ .files = denied.files & ~(LANDLOCK_ACCESS_FS_READ_FILE |
								    LANDLOCK_ACCESS_FS_READ_DIR) };
	AUTO_CLOSE int ruleset =
		(int)syscall(SYS_landlock_create_ruleset, &denied, sizeof(denied), 0);
	return ruleset >= 0 && (root < 0 || allow_root(ruleset, root, is_root_read_only)) &&
	       syscall(SYS_landlock_restrict_self, ruleset, 0) == 0;
}
