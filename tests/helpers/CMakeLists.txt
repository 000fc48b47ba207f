add_executable(deny deny.c)
target_link_libraries(deny PRIVATE PkgConfig::seccomp)

add_executable(embed embed.c)
target_link_libraries(embed PRIVATE libvmm)

add_executable(filter_probe filter_probe.c)
target_link_libraries(filter_probe PRIVATE monitor PkgConfig::seccomp PkgConfig::uring)

add_executable(rogue_monitor rogue_monitor.c)
target_link_libraries(rogue_monitor PRIVATE monitor)

add_executable(rogue_stack rogue_stack.c)
target_link_libraries(rogue_stack PRIVATE stack)

add_executable(tap_monitor tap_monitor.c)
target_link_libraries(tap_monitor PRIVATE monitor)

add_executable(supervisor_without_kvm no_kvm.c ${PROJECT_SOURCE_DIR}/vmm/supervisor/main.c)
target_link_libraries(supervisor_without_kvm PRIVATE supervisor)
target_link_options(supervisor_without_kvm PRIVATE LINKER:--wrap=host_open_kvm)

add_executable(supervisor_without_log no_log.c ${PROJECT_SOURCE_DIR}/vmm/supervisor/main.c)
target_link_libraries(supervisor_without_log PRIVATE supervisor)
target_link_options(supervisor_without_log PRIVATE LINKER:--wrap=events_record)

add_executable(long_log long_log.c)
target_link_libraries(long_log PRIVATE supervisor)

add_executable(platform platform.c)
target_link_libraries(platform PRIVATE libvmm_shared)
set_target_properties(platform PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/..")

add_executable(rogue_unpacker rogue_unpacker.c)
target_link_libraries(rogue_unpacker PRIVATE copy)

add_executable(rogue_comparer rogue_comparer.c)
target_link_libraries(rogue_comparer PRIVATE comparer)

# These run in a guest.
foreach(name churn hog rogue_agent traffic vsock_peer)
	add_executable(${name} ${name}.c)
	target_link_libraries(${name} PRIVATE parcel wire)
	target_link_options(${name} PRIVATE -static -no-pie)
	set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
endforeach()
