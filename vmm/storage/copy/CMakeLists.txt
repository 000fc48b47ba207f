vmm_library(inert git_files.c links.c)
target_link_libraries(inert PUBLIC base)

vmm_library(copy
	destination.c extraction.c inventory.c jails.c merge.c omissions.c staging.c
	staging_client.c staging_exchange.c staging_server.c)
target_link_libraries(copy PUBLIC inert jail archive_stream protocol PkgConfig::crypto)

vmm_helper(vmm-copy copy_log.c exclude.c main.c)
target_link_libraries(vmm-copy PRIVATE client copy libexec)

vmm_helper(vmm-unpack unpack_main.c)
target_link_libraries(vmm-unpack PRIVATE copy)

add_subdirectory(check)
