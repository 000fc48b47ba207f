add_subdirectory(locate)
if(NOT VMM_CORE_ONLY)
	add_subdirectory(doctor)
endif()

vmm_library(client
	api.c arrange.c audit.c diff.c doctor.c entry.c environment.c evidence.c file.c images.c logs.c
	mentions.c migrate.c pool_use.c pools.c records.c report.c sandbox.c rpc.c snapshots.c ssh.c
	task.c upgrade.c volumes.c)
target_link_libraries(client PUBLIC locate store)
target_include_directories(client PRIVATE ${PROJECT_SOURCE_DIR}/vmm/protocol/agent)
target_compile_definitions(client PRIVATE VMM_VERSION="${PROJECT_VERSION}")

# All of the library in one object, whose only global names are those of vmm.h. Its internal ones
# could otherwise clash with a program's that links it statically.
add_custom_command(OUTPUT whole.o
	COMMAND ${CMAKE_LINKER} -r -o whole.o --whole-archive $<TARGET_FILE:client> --no-whole-archive
		$<TARGET_FILE:locate> $<TARGET_FILE:store> $<TARGET_FILE:protocol> $<TARGET_FILE:base>
	COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=vmm_* whole.o
	DEPENDS client locate store protocol base VERBATIM)

add_library(libvmm STATIC whole.o $<TARGET_OBJECTS:libexec>)
add_library(libvmm_shared SHARED whole.o $<TARGET_OBJECTS:libexec>)
add_dependencies(libvmm_shared libvmm) # or both would make whole.o at once
set_target_properties(libvmm libvmm_shared PROPERTIES
	OUTPUT_NAME vmm LINKER_LANGUAGE C
	ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}
	INTERFACE_INCLUDE_DIRECTORIES
	"$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/vmm/include>;$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
set_target_properties(libvmm PROPERTIES EXPORT_NAME static)
set_target_properties(libvmm_shared PROPERTIES
	EXPORT_NAME vmm VERSION ${PROJECT_VERSION} SOVERSION 0
	LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libvmm.map)
target_link_options(libvmm_shared PRIVATE
	LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libvmm.map)
