vmm_library(checker checker.c git_index.c repository.c)
target_link_libraries(checker PUBLIC copy)

vmm_helper(vmm-check main.c)
target_link_libraries(vmm-check PRIVATE checker)
