/* Names a jail's layers for the user, and warns of those that the host does not give. */
#include "fd.h"
#include "jail.h"
#include "program.h"
#include "text.h"

#define APPARMOR_ENABLED "/sys/module/apparmor/parameters/enabled"
#define APPARMOR_PROFILE "/etc/apparmor.d/vmm"

static const char *const names[JAIL_LAYER_COUNT] = {
	[JAIL_USER_NAMESPACE] = "user namespace",
	[JAIL_MOUNT_NAMESPACE] = "mount namespace",
	[JAIL_PID_NAMESPACE] = "PID namespace",
	[JAIL_NETWORK_NAMESPACE] = "network namespace",
	[JAIL_IPC_NAMESPACE] = "IPC namespace",
	[JAIL_UTS_NAMESPACE] = "UTS namespace",
	[JAIL_EMPTY_ROOT] = "empty root",
	[JAIL_UNPRIVILEGED_USER] = "unprivileged user",
	[JAIL_LANDLOCK] = "Landlock",
	[JAIL_VIOLATION_REPORTS] = "seccomp reports",
};

void jail_describe(jail_layers layers, char *text, size_t capacity)
{
	text[0] = '\0';
	for (int layer = 0; layer < JAIL_LAYER_COUNT; layer++)
		if (layers & BIT(layer))
			text_append(text, capacity, "%s%s", text[0] ? ", " : "", names[layer]);
}

bool jail_format_apparmor_advice(jail_layers layers, char text[JAIL_WARNING_BYTES])
{
	char enabled[2], profile[PATH_MAX];
	struct error ignored;

	if ((JAIL_ALL_LAYERS & ~layers) != (BIT(JAIL_MOUNT_NAMESPACE) | BIT(JAIL_EMPTY_ROOT)) ||
	    file_read_text(APPARMOR_ENABLED, enabled, sizeof(enabled)) < 0 || enabled[0] != 'Y' ||
	    program_find("apparmor-profile", profile, &ignored) < 0)
		return false;
	text[0] = '\0';
	text_append(
		text, JAIL_WARNING_BYTES,
		"AppArmor keeps the jail from its mount namespace and empty root; to allow them: "
		"sudo cp '%s' " APPARMOR_PROFILE " && sudo apparmor_parser -r " APPARMOR_PROFILE,
		profile);
	return true;
}

bool jail_format_warning(jail_layers layers, char text[JAIL_WARNING_BYTES],
			 bool (*is_first_time)(const char *subject))
{
	char missing[160];

	if (jail_format_apparmor_advice(layers, text))
		return is_first_time("apparmor");
	jail_describe(JAIL_ALL_LAYERS & ~layers, missing, sizeof(missing));
	snprintf(text, JAIL_WARNING_BYTES,
		 "this host does not give the jail its %s; see `vmm doctor`", missing);
	return missing[0];
}
