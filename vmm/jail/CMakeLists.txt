vmm_library(jail jail_enter.c jail_seccomp.c jail_spawn.c jail_violation.c jail_watch.c)
target_link_libraries(jail PUBLIC base PRIVATE PkgConfig::seccomp)
