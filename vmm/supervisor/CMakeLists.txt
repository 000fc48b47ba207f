vmm_library(supervisor
	agent.c backlog.c clients.c command.c console.c copies.c directory.c disks.c doctor.c
	events.c format.c guest.c host.c job.c lifecycle.c monitor.c orders.c origin.c plan.c quota.c
	sandbox.c settings.c tap.c task.c tasks.c vsock.c)
target_link_libraries(supervisor PUBLIC boot jail layer parcel store wire PkgConfig::jansson)

vmm_helper(vmm-supervisor main.c)
target_link_libraries(vmm-supervisor PRIVATE supervisor)
