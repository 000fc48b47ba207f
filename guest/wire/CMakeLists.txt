vmm_library(wire bundle.c link.c stream.c)
target_link_libraries(wire PUBLIC base)
