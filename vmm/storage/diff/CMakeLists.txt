vmm_library(comparer_protocol comparer_protocol.c)
target_link_libraries(comparer_protocol PUBLIC ext4 jail protocol)

vmm_library(diff_output comparer_reader.c output.c)
target_link_libraries(diff_output PUBLIC comparer_protocol snapshot PkgConfig::jansson)

vmm_helper(vmm-diff collector.c comparison.c main.c sides.c)
target_link_libraries(vmm-diff PRIVATE copy diff_output libexec)

add_subdirectory(compare)
