vmm_library(policy address.c policy.c rule.c)
target_link_libraries(policy PUBLIC base)
