vmm_library(inert git_files.c git_index.c links.c)
target_link_libraries(inert PUBLIC base)

vmm_library(copy
	broker.c merge.c omissions.c repository.c screen.c staging.c unpacker.c unpacker_jail.c)
target_link_libraries(copy PUBLIC inert jail parcel protocol)

vmm_helper(vmm-copy exclude.c inventory.c main.c)
target_link_libraries(vmm-copy PRIVATE client copy libexec PkgConfig::openssl)

vmm_helper(vmm-unpack unpack_main.c)
target_link_libraries(vmm-unpack PRIVATE copy)
