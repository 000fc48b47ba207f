vmm_library(document decode.c document.c suggestion.c)
target_link_libraries(document PUBLIC base PkgConfig::yaml)
