vmm_library(monitor
	assemble.c control.c copy.c filter.c machine.c machine_x86.c pause.c ports_x86.c requests.c
	restore.c state_x86.c transfer.c vcpu.c)
target_link_libraries(monitor PUBLIC boot devices jail protocol)

vmm_helper(vmm-monitor main.c)
target_link_libraries(vmm-monitor PRIVATE monitor)
vmm_start_quickly(vmm-monitor)

add_subdirectory(io)
