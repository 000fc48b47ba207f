vmm_library(store
	chain.c checkpoint.c chunks.c free_space.c home.c image.c image_use.c paths.c pool.c
	record.c reference.c retention.c snapshot.c volume.c)
target_include_directories(store SYSTEM PRIVATE ${xxhash_INCLUDE_DIRS})
target_link_libraries(store PUBLIC protocol)

vmm_library(monitor_copy monitor_copy.c)
target_link_libraries(monitor_copy PUBLIC boot jail layer store)
