vmm_library(decoder decoder.c)
target_link_libraries(decoder PUBLIC snapshot)

vmm_helper(vmm-decode main.c)
target_link_libraries(vmm-decode PRIVATE decoder)
