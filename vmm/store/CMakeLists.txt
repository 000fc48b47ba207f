vmm_library(store home.c image.c image_use.c record.c reference.c volume.c)
target_link_libraries(store PUBLIC protocol)
