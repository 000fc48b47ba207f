vmm_helper(vmm-mcp checkpoints.c cleanup.c excerpt.c files.c main.c protocol.c run.c tools.c)
target_link_libraries(vmm-mcp PRIVATE frontend)
