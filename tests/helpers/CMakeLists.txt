add_executable(deny deny.c)
target_link_libraries(deny PRIVATE PkgConfig::seccomp)

add_executable(drive_blk drive_blk.c)
target_link_libraries(drive_blk PRIVATE devices)

add_executable(embed embed.c)
target_link_libraries(embed PRIVATE libvmm)

add_executable(filter_probe filter_probe.c ../escape/jail/sweep.c)
target_include_directories(filter_probe PRIVATE ../escape/jail)
target_link_libraries(filter_probe PRIVATE monitor PkgConfig::seccomp)

add_executable(hold_listener hold_listener.c)
target_link_libraries(hold_listener PRIVATE PkgConfig::seccomp)

add_library(newer_library MODULE newer_library.c)
set_target_properties(newer_library PROPERTIES
	PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

add_executable(wrapper wrapper.c)

add_executable(inject inject.c)
target_link_libraries(inject PRIVATE base PkgConfig::seccomp)

foreach(part cli monitor supervisor)
	add_executable(fallible_${part} fallible.c ${PROJECT_SOURCE_DIR}/vmm/${part}/main.c)
	target_link_libraries(fallible_${part} PRIVATE ${part})
endforeach()

# It has the monitor's sources once more, since TSan must see all of them compiled.
add_library(no_jail OBJECT no_jail.c)
target_link_libraries(no_jail PRIVATE jail)
set(sources ${PROJECT_SOURCE_DIR}/vmm/monitor/main.c)
foreach(part base boot devices io layer monitor)
	get_target_property(own ${part} SOURCES)
	get_target_property(folder ${part} SOURCE_DIR)
	list(TRANSFORM own PREPEND ${folder}/)
	list(APPEND sources ${own})
endforeach()
add_executable(monitor_with_tsan EXCLUDE_FROM_ALL ${sources})
set_target_properties(monitor_with_tsan PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(monitor_with_tsan PRIVATE -fsanitize=thread -Wno-tsan)
target_link_libraries(monitor_with_tsan PRIVATE no_jail monitor PkgConfig::uring)
target_link_options(monitor_with_tsan PRIVATE
	-fsanitize=thread LINKER:--wrap=jail_isolate,--wrap=jail_load_filter)

add_executable(rogue_monitor rogue_monitor.c)
target_link_libraries(rogue_monitor PRIVATE monitor)

add_executable(rogue_stack rogue_stack.c)
target_link_libraries(rogue_stack PRIVATE stack)

add_executable(tap_monitor tap_monitor.c)
target_link_libraries(tap_monitor PRIVATE monitor stack)

add_executable(supervisor_without_kvm no_kvm.c ${PROJECT_SOURCE_DIR}/vmm/supervisor/main.c)
target_link_libraries(supervisor_without_kvm PRIVATE supervisor)
target_link_options(supervisor_without_kvm PRIVATE LINKER:--wrap=host_open_kvm)

add_executable(supervisor_with_any_kvm any_kvm.c ${PROJECT_SOURCE_DIR}/vmm/supervisor/main.c)
target_link_libraries(supervisor_with_any_kvm PRIVATE supervisor)
target_link_options(supervisor_with_any_kvm PRIVATE LINKER:--wrap=host_open_kvm)
vmm_start_quickly(supervisor_with_any_kvm)

add_executable(supervisor_without_log no_log.c ${PROJECT_SOURCE_DIR}/vmm/supervisor/main.c)
target_link_libraries(supervisor_without_log PRIVATE supervisor)
target_link_options(supervisor_without_log PRIVATE LINKER:--wrap=events_record)
vmm_start_quickly(supervisor_without_log)

add_executable(long_log long_log.c)
target_link_libraries(long_log PRIVATE supervisor)

add_executable(platform platform.c)
target_link_libraries(platform PRIVATE libvmm_shared)
set_target_properties(platform PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/..")

add_executable(rogue_unpacker rogue_unpacker.c)
target_link_libraries(rogue_unpacker PRIVATE copy)

add_executable(rogue_checker rogue_checker.c)
target_link_libraries(rogue_checker PRIVATE copy)

add_executable(rogue_comparer rogue_comparer.c)
target_link_libraries(rogue_comparer PRIVATE comparer)

# These run in a guest.
foreach(name churn hog rogue_agent tcp_keys traffic vsock_peer)
	add_executable(${name} ${name}.c)
	target_link_libraries(${name} PRIVATE archive_stream wire)
	target_link_options(${name} PRIVATE -static -no-pie)
	set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
endforeach()

add_executable(split_lock split_lock.c)
