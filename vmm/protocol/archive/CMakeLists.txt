vmm_library(parcel failures.c holes.c inodes.c new_file.c pack.c parcel.c unpack.c)
target_link_libraries(parcel PUBLIC base)
