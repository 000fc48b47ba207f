vmm_library(snapshot
	bases.c blocks.c decoded.c draft.c export.c incoming.c layers.c receive.c save.c saver.c
	send.c)
target_link_libraries(snapshot PUBLIC audit client monitor_copy PRIVATE PkgConfig::sodium)

vmm_helper(vmm-snapshot main.c)
target_link_libraries(vmm-snapshot PRIVATE snapshot libexec)

add_subdirectory(decode)
