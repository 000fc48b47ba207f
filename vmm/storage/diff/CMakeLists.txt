vmm_library(comparer_protocol comparer_protocol.c)
target_link_libraries(comparer_protocol PUBLIC ext4 jail protocol)

vmm_helper(vmm-diff collector.c comparison.c main.c output.c sides.c)
target_link_libraries(vmm-diff PRIVATE comparer_protocol copy libexec snapshot PkgConfig::jansson)

add_subdirectory(compare)
