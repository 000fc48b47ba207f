vmm_library(layer layer.c)
target_link_libraries(layer PUBLIC base)
