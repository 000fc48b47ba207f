add_subdirectory(policy)
if(VMM_CORE_ONLY)
	return()
endif()

# What both halves need.
vmm_library(gateway buffer.c gateway_jail.c)
target_link_libraries(gateway PUBLIC jail protocol)

add_subdirectory(http)
add_subdirectory(stack)
add_subdirectory(proxy)
