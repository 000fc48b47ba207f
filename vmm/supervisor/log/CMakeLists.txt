vmm_library(supervisor_log audit_log.c events.c sinks.c)
target_link_libraries(supervisor_log PUBLIC audit PkgConfig::jansson)
