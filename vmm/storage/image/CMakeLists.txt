# What both sides of the jail need.
vmm_library(digest digest.c)
target_link_libraries(digest PUBLIC jail store PkgConfig::jansson PRIVATE PkgConfig::openssl)

vmm_library(image
	build.c conversion.c converter_reader.c credentials.c definition.c download.c
	download_queue.c http.c import.c inherit.c progress.c pull.c registry.c image_store.c steps.c)
target_link_libraries(image
	PUBLIC client digest document layer wire PkgConfig::curl PRIVATE PkgConfig::archive PkgConfig::openssl)

vmm_helper(vmm-image main.c)
target_link_libraries(vmm-image PRIVATE image libexec)

add_subdirectory(convert)
