/* The command delete. */
#include "control.h"
#include "tree.h"

static int remove_sandbox(const struct container *container, struct error *err)
{
	struct vmm_sandbox *sandbox = state_open_sandbox(container, err);
	int result = sandbox ? LIBVMM(err, vmm_remove, sandbox, 0) : -1;

	vmm_close(sandbox);
	return result < 0 && err->code != VMM_ERROR_NOT_FOUND ? -1 : 0;
}

/* If something cannot be removed, the state stays, so that the delete can be tried again. */
int delete_container(struct container *container, struct error *err)
{
	const char *image = state_text(container, "image");

	if (remove_sandbox(container, err) < 0 || cgroup_remove(container, err) < 0 ||
	    (image && LIBVMM(err, vmm_image_remove, image) < 0 && err->code != VMM_ERROR_NOT_FOUND))
		return -1;
	evidence_complete(container);
	redirect_end(container);
	json_auto_t *spec = control_read_spec(container, err);
	if (spec &&
	    hooks_run(spec, "poststop", state_describe(container, "stopped"), NULL, err) < 0)
		log_warning(NULL, err->text);
	return tree_remove(container->root, container->id) < 0
		       ? fail_errno(err, "cannot remove the state of %s", container->id)
		       : 0;
}

int oci_delete(const struct args *args, struct error *err)
{
	AUTO_CLOSE_CONTAINER struct container container;
	struct error ignored;

	if (state_open(&container, args->root, args->operands[0], err) < 0 &&
	    (!args->force || err->code != VMM_ERROR_STATE))
		return args->force && err->code == VMM_ERROR_NOT_FOUND ? 0 : -1;
	if (!args->force && state_expect(&container, "created stopped", err) < 0)
		return fail_within(err, "cannot delete it without --force: ");
	control_kill(&container, true);
	state_load(&container, &ignored);
	return delete_container(&container, err);
}
