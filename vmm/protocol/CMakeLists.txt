vmm_library(protocol
	audit_protocol.c config.c diff_protocol.c doctor_protocol.c helper.c image_protocol.c reply.c
	request.c snapshot_protocol.c supervisor_protocol.c)
target_include_directories(protocol PUBLIC ../include)
target_link_libraries(protocol PUBLIC base)

add_subdirectory(agent)
add_subdirectory(archive)
