vmm_library(supervisor_guest
	disk_magic.c disks.c guest.c guest_end.c host.c idle.c inputs.c lost_writes.c monitor.c
	monitor_event.c plan.c quota.c tap.c usage.c vsock.c)
target_link_libraries(supervisor_guest PUBLIC supervisor_tasks boot jail)
