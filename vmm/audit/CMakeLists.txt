vmm_library(audit content.c fingerprint.c key.c seal.c verify.c)
target_link_libraries(audit PUBLIC layer store PkgConfig::sodium)

vmm_helper(vmm-audit main.c)
target_link_libraries(vmm-audit PRIVATE audit jail report PkgConfig::jansson)
target_compile_definitions(vmm-audit PRIVATE VMM_VERSION="${PROJECT_VERSION}")

add_subdirectory(report)
