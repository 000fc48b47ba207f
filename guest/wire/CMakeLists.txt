vmm_library(wire link.c stream.c)
target_link_libraries(wire PUBLIC base)
