vmm_library(jail
	confine.c jail_child.c jail_enter.c jail_landlock.c jail_layers.c jail_parent.c
	jail_receive.c jail_refuse.c jail_seccomp.c jail_spawn.c jail_wait.c)
target_link_libraries(jail PUBLIC base PRIVATE PkgConfig::capng PkgConfig::seccomp)

add_library(filter_compiler OBJECT compile.c)
target_link_libraries(filter_compiler PUBLIC base PkgConfig::seccomp)

# Adds the filters for FOLDER/calls.c, which sees the headers of the program's LIBRARY. A cross
# build runs the compiler through CMAKE_CROSSCOMPILING_EMULATOR.
function(compile_filters library folder)
	set(compiler compile_${library}_filters)
	add_executable(${compiler} ${PROJECT_SOURCE_DIR}/${folder}/calls.c)
	target_include_directories(${compiler} PRIVATE
		. $<TARGET_PROPERTY:${library},INTERFACE_INCLUDE_DIRECTORIES>)
	target_link_libraries(${compiler} PRIVATE filter_compiler)
	add_custom_command(OUTPUT ${library}_filters.c DEPENDS ${compiler}
		COMMAND ${compiler} >${library}_filters.c)
	target_sources(jail PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${library}_filters.c)
endfunction()

compile_filters(base vmm/jail)
compile_filters(monitor vmm/monitor)
compile_filters(session vmm/session)
compile_filters(decoder vmm/storage/snapshot/decode)
if(VMM_CORE_ONLY)
	return()
endif()

compile_filters(stack vmm/net/stack)
compile_filters(proxy vmm/net/proxy)
compile_filters(converter vmm/storage/image/convert)
compile_filters(comparer vmm/storage/diff/compare)
compile_filters(copy vmm/storage/copy)
compile_filters(port vmm/frontends/serve/port)
