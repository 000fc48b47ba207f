vmm_library(converter
	attributes.c blob.c container.c contents.c directories.c disk.c expand.c ext4.c inode.c
	manifest.c names.c platform.c root.c source.c tar.c tar_quirks.c)
target_link_libraries(converter PUBLIC digest ext4 PkgConfig::archive PkgConfig::zlib)

vmm_helper(vmm-convert main.c)
target_link_libraries(vmm-convert PRIVATE converter)
