vmm_library(frontend common/frontend.c common/members.c common/texts.c)
target_include_directories(frontend PUBLIC common)
target_link_libraries(frontend PUBLIC cli PkgConfig::jansson PkgConfig::sodium)

add_subdirectory(mcp)
add_subdirectory(oci)
add_subdirectory(serve)
