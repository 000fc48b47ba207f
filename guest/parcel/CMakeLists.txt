vmm_library(parcel pack.c parcel.c unpack.c)
target_link_libraries(parcel PUBLIC base)
