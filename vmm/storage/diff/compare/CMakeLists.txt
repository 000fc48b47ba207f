vmm_library(edit edit.c)
target_link_libraries(edit PUBLIC base)

vmm_library(comparer
	agent_changes.c attributes.c blocks.c capabilities.c change.c contents.c export.c file.c filter.c
	inert.c jail.c journal.c json.c list.c listing.c lookup.c metadata.c parent.c patch.c unchanged.c
	walk.c)
target_link_libraries(comparer
	PUBLIC comparer_protocol edit inert PkgConfig::jansson
	PRIVATE archive_stream wire PkgConfig::capng PkgConfig::openssl PkgConfig::zlib)

vmm_helper(vmm-compare main.c)
target_link_libraries(vmm-compare PRIVATE comparer)
