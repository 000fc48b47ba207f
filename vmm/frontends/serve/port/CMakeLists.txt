vmm_library(port parse.c)
target_link_libraries(port PUBLIC http1 jail)

vmm_helper(vmm-port main.c)
target_link_libraries(vmm-port PRIVATE port)
