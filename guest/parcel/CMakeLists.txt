vmm_library(parcel draft.c failures.c holes.c inodes.c pack.c parcel.c unpack.c)
target_link_libraries(parcel PUBLIC base)
