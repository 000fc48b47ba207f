vmm_library(store
	chain.c checkpoint.c chunks.c home.c image.c image_use.c record.c reference.c retention.c
	free_space.c snapshot.c volume.c)
target_include_directories(store SYSTEM PRIVATE ${xxhash_INCLUDE_DIRS})
target_link_libraries(store PUBLIC protocol)
