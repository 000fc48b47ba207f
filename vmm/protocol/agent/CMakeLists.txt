vmm_library(wire stream_set.c hosts.c link.c stream.c)
target_link_libraries(wire PUBLIC base)
