add_executable(deny deny.c)
target_link_libraries(deny PRIVATE PkgConfig::seccomp)

add_executable(embed embed.c)
target_link_libraries(embed PRIVATE libvmm)

add_executable(filter_probe filter_probe.c)
target_link_libraries(filter_probe PRIVATE monitor PkgConfig::seccomp PkgConfig::uring)

add_executable(rogue_monitor rogue_monitor.c)
target_link_libraries(rogue_monitor PRIVATE monitor)

add_executable(vsock_peer vsock_peer.c)
target_link_options(vsock_peer PRIVATE -static -no-pie)
set_target_properties(vsock_peer PROPERTIES POSITION_INDEPENDENT_CODE OFF)
