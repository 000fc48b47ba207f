vmm_library(report page.c)
target_link_libraries(report PUBLIC base)
