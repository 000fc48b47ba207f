vmm_helper(vmm-agent
	arguments.c attributes.c cgroup.c cloud.c copy.c drain.c errand.c errand_arrange.c errand_copy.c errand_dial.c
	errand_entry.c errand_watch.c errand_write.c forwarder.c furnish.c gateway.c hostname.c identity.c
	init.c limits.c main.c modules.c mounts.c network.c parameters.c power.c programs.c restored.c
	root.c serve.c spawn.c storage.c task.c tool.c user.c wall_clock.c
	cloning.c freezer.c scrub.c)
target_link_libraries(vmm-agent PRIVATE parcel wire)
# It runs on roots that have no libc, and each boot copies it twice.
if(NOT VMM_SANITIZE)
	target_link_options(vmm-agent PRIVATE -static -no-pie -s)
	set_target_properties(vmm-agent PROPERTIES POSITION_INDEPENDENT_CODE OFF)
endif()
