vmm_library(document document.c suggestion.c)
target_link_libraries(document PUBLIC base PkgConfig::yaml PRIVATE PkgConfig::jansson)
