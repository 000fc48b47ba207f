vmm_library(audit content.c fingerprint.c kernel_digests.c key.c seal.c verify.c)
target_link_libraries(audit PUBLIC layer store PkgConfig::sodium)
target_include_directories(audit SYSTEM PRIVATE ${xxhash_INCLUDE_DIRS})
if(VMM_CORE_ONLY)
	target_compile_definitions(audit PUBLIC VMM_CORE_ONLY)
else()
	target_link_libraries(audit PUBLIC PkgConfig::crypto)
endif()

# tools/build runs this once it has made the kernels.
add_executable(list-kernel-digests list_kernel_digests.c)
target_link_libraries(list-kernel-digests PRIVATE audit)

vmm_helper(vmm-audit main.c)
target_link_libraries(vmm-audit PRIVATE audit jail report PkgConfig::jansson)
target_compile_definitions(vmm-audit PRIVATE VMM_VERSION="${PROJECT_VERSION}")

add_subdirectory(report)
