vmm_library(archive_stream
	failures.c holes.c inodes.c new_file.c pack.c prefetch.c archive_stream.c unpack.c)
target_link_libraries(archive_stream PUBLIC base)
