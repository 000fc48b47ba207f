vmm_library(supervisor_guest
	agent_setup.c boot_files.c dirty_log.c disk_magic.c disks.c guest.c guest_end.c host.c idle.c
	inputs.c kernel_cache.c lost_writes.c monitor.c monitor_event.c plan.c quota.c tap.c usage.c
	vsock.c)
target_link_libraries(supervisor_guest PUBLIC supervisor_tasks boot jail
	PRIVATE PkgConfig::sodium)
