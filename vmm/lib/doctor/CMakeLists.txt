vmm_helper(vmm-doctor main.c)
target_link_libraries(vmm-doctor PRIVATE client libexec)

# It is alone on its root.
vmm_helper(vmm-doctor-guest guest.c)
target_link_libraries(vmm-doctor-guest PRIVATE wire)
if(NOT VMM_SANITIZE)
	target_link_options(vmm-doctor-guest PRIVATE -static -no-pie -s)
	set_target_properties(vmm-doctor-guest PROPERTIES POSITION_INDEPENDENT_CODE OFF)
endif()
