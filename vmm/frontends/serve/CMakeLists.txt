add_subdirectory(http)
add_subdirectory(port)

vmm_helper(vmm-serve
	assets.c audit_routes.c auth.c auto_pause.c create.c dispatch.c egress.c files.c input.c
	lifecycle.c list.c listener.c main.c metrics.c ports.c process.c quota.c removed.c reply.c
	routes.c sandbox.c templates.c timeout.c transfer.c)
target_link_libraries(vmm-serve PRIVATE serve_parsers policy PkgConfig::zlib)

set(report ${PROJECT_SOURCE_DIR}/vmm/audit/report/script)
file(GLOB assets CONFIGURE_DEPENDS console/*.* openapi.json ${report}/*.js)
set_source_files_properties(assets.c PROPERTIES
	COMPILE_DEFINITIONS
		"SOURCE_DIRECTORY=\"${CMAKE_CURRENT_SOURCE_DIR}\";REPORT_DIRECTORY=\"${report}\""
	OBJECT_DEPENDS "${assets}")
install(FILES openapi.json TYPE DOC)
