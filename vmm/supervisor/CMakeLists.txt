vmm_library(supervisor
	console.c disks.c doctor.c host.c monitor.c plan.c report.c sandbox.c tap.c task.c vsock.c)
target_link_libraries(supervisor PUBLIC boot jail layer protocol wire)

vmm_helper(vmm-supervisor main.c)
target_link_libraries(vmm-supervisor PRIVATE supervisor)
