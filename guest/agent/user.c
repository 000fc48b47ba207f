/* The files are read directly: a static program cannot use the root's name services. */
#include "user.h"

#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "text.h"

#define MAX_ID (UINT32_MAX - 1)
#define MAX_GROUPS 256

struct identity {
	uid_t uid;
	gid_t gid;
	const char *name; /* NULL if the user has no entry */
	const char *home;
	size_t group_count;
	gid_t groups[MAX_GROUPS];
};

static int find_user(const char *user, struct identity *identity, struct error *err)
{
	AUTO_FCLOSE FILE *file = fopen("/etc/passwd", "re");
	uint64_t number = 0;
	bool is_number = text_to_number(user, MAX_ID, &number);

	for (const struct passwd *entry; file && (entry = fgetpwent(file));) {
		if (is_number ? entry->pw_uid == number : strcmp(entry->pw_name, user) == 0) {
			*identity = (struct identity){ .uid = entry->pw_uid,
						       .gid = entry->pw_gid,
						       .name = entry->pw_name,
						       .home = entry->pw_dir };
			return 0;
		}
	}
	*identity = (struct identity){ .uid = (uid_t)number, .home = "/" };
	return is_number ? 0 : fail(err, "there is no user %s in the guest's /etc/passwd", user);
}

static int find_group(const char *group, struct identity *identity, struct error *err)
{
	AUTO_FCLOSE FILE *file = fopen("/etc/group", "re");
	uint64_t number;

	if (text_to_number(group, MAX_ID, &number)) {
		identity->gid = (gid_t)number;
		return 0;
	}
	for (const struct group *entry; file && (entry = fgetgrent(file));) {
		if (strcmp(entry->gr_name, group) == 0) {
			identity->gid = entry->gr_gid;
			return 0;
		}
	}
	return fail(err, "there is no group %s in the guest's /etc/group", group);
}

static void find_memberships(struct identity *identity)
{
	AUTO_FCLOSE FILE *file = fopen("/etc/group", "re");

	for (const struct group *entry; file && (entry = fgetgrent(file));)
		for (char **member = entry->gr_mem; *member; member++)
			if (strcmp(*member, identity->name) == 0 &&
			    identity->group_count < MAX_GROUPS)
				identity->groups[identity->group_count++] = entry->gr_gid;
}

int user_become(const char *user_and_group, struct error *err)
{
	AUTO_FREE char *user = strndup(user_and_group, strcspn(user_and_group, ":"));
	const char *colon = strchr(user_and_group, ':');
	struct identity identity;

	if (!user)
		return fail_errno(err, "cannot look the user up");
	if (find_user(user, &identity, err) < 0 ||
	    (colon && find_group(colon + 1, &identity, err) < 0))
		return -1;
	if (!colon && identity.name)
		find_memberships(&identity);
	setenv("HOME", identity.home, false);
	/* Otherwise it could not open /dev/stdout. */
	for (int fd = 0; fd < 3; fd++)
		if (fchown(fd, identity.uid, (gid_t)-1) < 0)
			return fail_errno(err, "cannot hand the streams to %s", user);
	if (setgroups(identity.group_count, identity.groups) < 0 || setgid(identity.gid) < 0 ||
	    setuid(identity.uid) < 0)
		return fail_errno(err, "cannot become %s", user_and_group);
	return 0;
}

/* One is enough, since most files of a directory have the same owner. */
struct known_name {
	uint32_t number;
	char text[256];
};

/* Both files have the name first and the number third. */
static const char *find_name(const char *path, uint32_t number, struct known_name *known)
{
	if (known->text[0] && known->number == number)
		return known->text;
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	known->number = number;
	snprintf(known->text, sizeof(known->text), "%u", number);
	while (file && getline(&line, &capacity, file) > 0) {
		char *rest = line;
		const char *name = strsep(&rest, ":");

		if (strsep(&rest, ":") && rest && strcmp(strsep(&rest, ":"), known->text) == 0) {
			snprintf(known->text, sizeof(known->text), "%s", name);
			break;
		}
	}
	return known->text;
}

const char *user_name(uint32_t uid)
{
	static struct known_name known;

	return find_name("/etc/passwd", uid, &known);
}

const char *user_group_name(uint32_t gid)
{
	static struct known_name known;

	return find_name("/etc/group", gid, &known);
}
