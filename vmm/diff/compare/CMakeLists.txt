vmm_library(edit edit.c)
target_link_libraries(edit PUBLIC base)

vmm_helper(vmm-compare
	attributes.c blocks.c capabilities.c contents.c export.c file.c filter.c journal.c json.c list.c
	listing.c main.c ours.c patch.c sieve.c tell.c walk.c)
target_link_libraries(vmm-compare
	PRIVATE comparer_protocol edit parcel wire PkgConfig::capng PkgConfig::jansson PkgConfig::openssl
	PkgConfig::zlib)
