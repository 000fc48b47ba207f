vmm_library(wire bundle.c hosts.c link.c stream.c)
target_link_libraries(wire PUBLIC base)
