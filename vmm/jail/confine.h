/*
 * A trusted program gives up what its work never needs. This is no jail: the program still has its
 * user's files. It makes a bug in the program harder to turn against the kernel or other processes.
 *
 * Every confinement sets no_new_privs, turns off core dumps, drops the capabilities that the work
 * does not need, and loads a seccomp filter. Children inherit all of it, so a program must first
 * run whatever its user has chosen, such as a credential helper.
 */
#pragma once

enum confinement {
	/*
	 * It starts jails or helpers. Landlock would forbid the mounts that a jail makes, and only
	 * a dumpable process can map its child's ids, so this has neither layer.
	 */
	CONFINE_PARENT,
	/* It starts no program and uses no network. It may hold a key, so it is not dumpable. */
	CONFINE_OFFLINE,
	/* It starts no program, has no capabilities, and opens files only to read them. */
	CONFINE_READ_ONLY,
};

/* Call it before any thread starts. A layer that the host cannot give is left out. */
void confine(enum confinement confinement);
