add_executable(vmm-oci
	bundle.c card.c cgroup.c choices.c control.c create.c delete.c evidence.c exec.c guest.c hooks.c
	keeper.c log.c main.c mounts.c namespaces.c process.c redirect.c root.c stand_in.c state.c)
set_target_properties(vmm-oci PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
target_link_libraries(vmm-oci PRIVATE frontend)
vmm_start_quickly(vmm-oci)
install(TARGETS vmm-oci)
