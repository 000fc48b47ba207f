# Each subsystem sees only the headers of those that it links, so none can call upward.
foreach(folder log record tasks clients guest network options save job requests)
	add_subdirectory(${folder})
endforeach()

vmm_library(supervisor_lifecycle
	booting.c lifecycle.c removal.c sandbox.c sleep.c state_machine.c update.c)
target_link_libraries(supervisor_lifecycle PUBLIC supervisor_options supervisor_save)

vmm_library(supervisor
	cache_kernel.c doctor.c loop.c make_volume.c session_pump.c session_reader.c)
target_link_libraries(supervisor PUBLIC supervisor_requests PRIVATE monitor_copy)

vmm_helper(vmm-supervisor main.c)
target_link_libraries(vmm-supervisor PRIVATE supervisor)
vmm_start_quickly(vmm-supervisor)
