vmm_helper(vmm-agent
	arguments.c attributes.c cgroup.c cloning.c cloud.c copy.c drain.c forwarder.c freezer.c
	gateway.c hostname.c identity.c init.c kernel_audit.c limits.c main.c modules.c mounts.c
	network.c parameters.c power.c programs.c request.c request_container.c request_copy.c
	request_dial.c request_entry.c request_watch.c request_write.c restored.c resume.c
	root.c root_setup.c scrub.c serve.c spawn.c storage.c task.c tool.c user.c wall_clock.c)
target_include_directories(vmm-agent PRIVATE ../kernel)
target_link_libraries(vmm-agent PRIVATE archive_stream wire)
# It runs on roots that have no libc, and each boot copies it twice.
if(NOT VMM_SANITIZE)
	target_link_options(vmm-agent PRIVATE -static -no-pie -s)
	set_target_properties(vmm-agent PROPERTIES POSITION_INDEPENDENT_CODE OFF)
endif()
