vmm_library(store home.c record.c volume.c)
target_link_libraries(store PUBLIC protocol)
