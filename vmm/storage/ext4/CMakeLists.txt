# What the jailed programs that link libext2fs share.
vmm_library(ext4 channel.c view.c)
target_link_libraries(ext4 PUBLIC layer PkgConfig::ext2fs)
