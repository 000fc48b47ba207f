add_executable(vmm-oci
	bundle.c cgroup.c container_shim.c control.c create.c delete.c evidence_store.c exec.c guest.c
	hooks.c log.c main.c mounts.c namespaces.c nic.c operator_config.c process.c redirect.c root.c
	shim.c state.c)
set_target_properties(vmm-oci PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
target_link_libraries(vmm-oci PRIVATE frontend)
vmm_start_quickly(vmm-oci)
install(TARGETS vmm-oci)
