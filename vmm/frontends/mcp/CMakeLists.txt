vmm_helper(vmm-mcp excerpt.c files.c history.c janitor.c main.c protocol.c run.c tools.c)
target_link_libraries(vmm-mcp PRIVATE frontend)
